"""What fails in one process fails with jobs too, although xdist alone would pass it."""

import pytest
from harness import as_user

pytestmark = as_user

JOBS = ("run", "--jobs", "2")
MEETS = "def test_it(): meet(2)"
IN_A_WORKER = """
    import atexit, os, pytest
    def pytest_sessionfinish(session):
        if os.environ.get("PYTEST_XDIST_WORKER") == "gw1":
            {}
"""


@pytest.mark.parametrize(
    "deed",
    [
        "session.exitstatus = 1",
        "pytest.exit('no', returncode=1)",
        "os._exit(0)",
        "session.config.add_cleanup(lambda: 1 / 0)",
        "atexit.register(os.abort)",
    ],
)
def test_a_worker_that_ends_badly_fails_the_run(project, suite, deed):
    suite(a=MEETS, b=MEETS)
    project.write("conftest.py", IN_A_WORKER.format(deed))
    run = project.gate(*JOBS, "--", "pytest")
    assert (run.status, set(run.outcomes.values())) == (1, {"passed"})
    assert "gate: the worker gw1 " in run.stdout


def test_a_quarantined_failure_hides_no_verdict_of_a_hook(project, suite):
    suite(**dict.fromkeys("ab", "def test_it(): meet(2); assert 0"))
    project.gate(*JOBS, "--", "pytest")
    project.gate("register", "quarantine", "test_a.py", "test_b.py", "--note", "known")
    assert project.gate(*JOBS, "--", "pytest").status == 0

    project.write("conftest.py", IN_A_WORKER.format("session.exitstatus = session.exitstatus or 1"))
    assert project.gate(*JOBS, "--", "pytest").status == 1


def test_every_case_runs_once_whatever_its_number_in_each_worker(project, suite, diary):
    cases = """
        CASES = [[name] for name in sorted("abcdef", reverse=lane() == "gw1")]
        @pytest.mark.parametrize("case", CASES)
        def test_it(case): note(*case); time.sleep(0.05)
    """
    suite(a=cases)
    assert project.gate(*JOBS, "--split", "test", "--", "pytest").status == 0
    assert sorted(diary()) == [[name] for name in "abcdef"]


def test_a_later_step_that_reads_one_jobs_version_of_a_file_is_no_pass(project, suite):
    logs = "def test_it(): meet(2); pathlib.Path('/tmp/app.log').write_text(__name__)"
    suite(a=logs, b=logs + "; os.remove('/tmp/lock')")
    before = "set -e; touch /tmp/lock; pytest; test ! -e /tmp/lock; "
    assert project.shell(before + "rm /tmp/app.log", "--jobs", "2").status == 0

    run = project.shell(before + "! grep ERROR /tmp/app.log", "--jobs", "2")
    assert run.status == 3
    (gap,) = run.result["unconfirmed"]
    assert "several jobs wrote /tmp/app.log" in gap["reason"]


def test_no_job_starts_a_test_after_the_failure_that_stops_the_run(project, suite):
    waits = """
        def test_running():
            meet(2)
            while not os.path.exists("heard"): time.sleep(0.01)
        def test_next(): pass
        def test_last(): pass
    """
    suite(a="def test_fails(): meet(2); assert 0", b=waits)
    hears = """
        import os, pathlib, pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_logreport(report):
            yield
            if report.failed and "PYTEST_XDIST_WORKER" not in os.environ:
                pathlib.Path("heard").touch()
    """
    project.write("conftest.py", hears)
    run = project.gate(*JOBS, "--", "pytest", "-x")
    assert [run.test(name)["outcome"] for name in ("test_running", "test_next")] == ["passed", "not-run"]
