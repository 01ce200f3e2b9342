"""Outcomes, verdicts and exit statuses."""

import pytest
from harness import as_user

pytestmark = as_user

PRELUDE = "import os, signal, pytest\ndef test_healthy(): assert True\n"
# For each outcome: a test that has it, and the run's exit status and verdict.
CASES = {
    "passed": ("def test_it(): assert True", 0, "passed"),
    "failed": ("def test_it(): assert False", 1, "failed"),
    "error": ("def test_it(missing_fixture): assert True", 1, "failed"),
    "skipped": ("def test_it(): pytest.skip('no tool')", 3, "unconfirmed"),
    "xfailed": ("@pytest.mark.xfail\ndef test_it(): assert False", 0, "passed"),
    "xpassed": ("@pytest.mark.xfail\ndef test_it(): assert True", 0, "passed"),
    "crashed": ("def test_it(): os.kill(os.getpid(), signal.SIGKILL)", 1, "failed"),
}


def ending(run):
    assert run.result["exit_code"] == run.status
    return run.status, run.result["verdict"]


@pytest.mark.parametrize("outcome", CASES)
def test_an_outcome_decides_the_verdict(project, outcome):
    source, status, verdict = CASES[outcome]
    run = project.pytest(PRELUDE + source)
    assert run.outcomes == {"test_it.py::test_healthy": "passed", "test_it.py::test_it": outcome}
    assert ending(run) == (status, verdict)
    assert f"gate: {verdict}" in run.stderr


def test_a_failing_teardown_is_an_error(project):
    run = project.pytest("""
        import pytest

        @pytest.fixture
        def resource():
            yield
            raise RuntimeError

        def test_it(resource): assert True
    """)
    assert (run.status, run.outcomes) == (1, {"test_it.py::test_it": "error"})


def test_a_file_that_cannot_be_collected_fails_the_run_and_is_named(project):
    run = project.pytest("import missing_module")
    assert ending(run) == (1, "failed")
    assert "test_it.py" in run.stderr


def test_a_skip_is_listed_with_its_reason_and_may_be_a_warning(project):
    run = project.pytest(PRELUDE + CASES["skipped"][0], "--unconfirmed", "warn")
    (gap,) = run.result["unconfirmed"]
    expected = {"id": "test_it.py::test_it", "cause": "skipped", "reason": "no tool", "accepted": False}
    assert gap.items() >= expected.items()
    assert ending(run) == (0, "unconfirmed")
    assert "no tool" in run.stderr


def test_a_whole_file_that_skips_itself_is_unconfirmed(project):
    project.write("test_optional.py", "import pytest; pytest.importorskip('missing_module')")
    assert ending(project.pytest(PRELUDE)) == (3, "unconfirmed")


def test_running_no_test_is_unconfirmed(project):
    assert ending(project.pytest("")) == (3, "unconfirmed")


def test_deselected_tests_are_counted_but_do_not_spoil_the_verdict(project):
    run = project.pytest(PRELUDE + CASES["failed"][0], env={"PYTEST_ADDOPTS": "-k healthy"})
    assert ending(run) == (0, "passed")
    assert "1 deselected" in run.stderr


def test_tests_after_a_stop_at_the_first_failure_are_not_run(project):
    run = project.pytest(
        "def test_a(): assert False\ndef test_b(): assert True", env={"PYTEST_ADDOPTS": "-x"}
    )
    assert run.outcomes == {"test_it.py::test_a": "failed", "test_it.py::test_b": "not-run"}


@pytest.mark.parametrize("leave", ["os._exit(0)", "pytest.exit('enough', returncode=0)"])
def test_leaving_early_with_status_0_is_never_green(project, leave):
    run = project.pytest(PRELUDE + f"def test_leaves(): {leave}\ndef test_last(): assert True")
    assert run.status in (1, 3)
    assert run.outcomes["test_it.py::test_leaves"] != "passed"


def test_a_wrapper_cannot_hide_a_failure(project):
    project.write("test_it.py", CASES["failed"][0])
    run = project.shell("pytest || true")
    assert (*ending(run), run.result["command_exit_code"]) == (1, "failed", 0)


def test_a_command_that_fails_after_its_tests_passed_fails_the_run(project):
    project.write("test_it.py", PRELUDE)
    assert ending(project.shell("pytest; exit 7")) == (1, "failed")


@pytest.mark.parametrize("status", [0, 2, 3, 124, 125, 127])
def test_any_other_command_is_one_verification_and_its_status_is_not_passed_through(project, status):
    run = project.shell(f"exit {status}")
    assert ending(run) == ((1, "failed") if status else (0, "passed"))
    assert run.result["command_exit_code"] == status


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("./not-executable", 126)])
def test_a_command_that_cannot_start_is_refused(project, command, status):
    project.write("not-executable", "#!/bin/sh\n")
    run = project.gate("run", "--", command)
    assert ending(run) == (status, "refused")
    assert command in run.stderr
