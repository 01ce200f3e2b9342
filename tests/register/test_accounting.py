"""What a run did not prove is listed, and is never green."""

import json
from xml.etree import ElementTree

import pytest
from harness import as_user
from harness.lab import IPV4

pytestmark = as_user

FLAKY = """
    import os, pytest
    def test_steady(): open("steady", "a").write("x")

    def test_flaky():
        assert not os.path.exists("/tmp/seen") or "PYTEST_ADDOPTS" in os.environ, "the jail is not fresh"
        open("/tmp/seen", "w"), open("tries", "a").write("x")
        assert len(open("tries").read()) > 1, "too early"
"""


def gaps(run):
    return {gap["id"].rpartition("::")[2]: gap for gap in run.result["unconfirmed"]}


def test_36_skips_for_one_missing_tool_are_one_line(project):
    tests = "".join(f"def test_{number}(): pytest.skip('hg executable not found')\n" for number in range(36))
    run = project.pytest(f"import pytest\ndef test_git(): assert True\n{tests}")
    assert (run.status, len(gaps(run))) == (3, 36)
    assert [line.split() for line in run.stderr.splitlines() if "not found" in line] == [
        ["unconfirmed", "36", "skipped:", "hg", "executable", "not", "found", "[tool]"]
    ]


def test_each_gap_has_its_cause_and_each_skip_its_class(project):
    run = project.pytest(f"""
        import socket, pytest

        @pytest.mark.xfail(run=False, reason="crashes")
        def test_never_run(): assert False
        def test_platform(): pytest.skip("only on Windows")
        def test_credentials(): pytest.skip("GITHUB_TOKEN is not set")
        def test_module(): pytest.importorskip("no_such_module")
        def test_other(): pytest.skip("too slow")

        @pytest.mark.gate_tolerate("network")
        def test_probes():
            if socket.socket().connect_ex(("{IPV4}", 80)): pytest.skip("no network")
    """)
    assert {name: (gap["cause"], gap.get("class")) for name, gap in gaps(run).items()} == {
        "test_never_run": ("xfail-not-run", None),
        "test_platform": ("skipped", "platform"),
        "test_credentials": ("skipped", "credentials"),
        "test_module": ("skipped", "tool"),
        "test_other": ("skipped", "other"),
        "test_probes": ("skipped", "service"),
    }
    assert [name for name, gap in gaps(run).items() if "after_denial" in gap] == ["test_probes"]
    assert f"after gate denied {IPV4}:80" in run.stderr


@pytest.mark.parametrize(
    ("flags", "options"),
    [(["--retries", "2"], None), ([], "--reruns 2"), ([], "--reruns 2 -n 1")],
)
def test_a_pass_on_the_second_try_is_flaky_and_keeps_its_failure(project, flags, options):
    run = project.pytest(FLAKY, *flags, env={"PYTEST_ADDOPTS": options})
    flaky = run.test("test_flaky")
    assert (run.status, flaky["outcome"], gaps(run)["test_flaky"]["cause"]) == (3, "flaky", "flaky")
    assert [attempt["outcome"] for attempt in flaky["attempts"]] == ["failed", "passed"]
    assert "too early" in flaky["attempts"][0]["message"]
    assert (project.root / "steady").read_text() == "x"
    (mark,) = ElementTree.parse(run.folder / "junit.xml").iter("flakyFailure")
    assert "too early" in mark.findtext("stackTrace")


def test_a_test_that_fails_every_retry_fails_with_every_attempt(project):
    run = project.pytest("def test_it(): assert False", "--retries", "2")
    assert (run.status, len(run.test("test_it")["attempts"])) == (1, 3)
    case = ElementTree.parse(run.folder / "junit.xml").find(".//testcase")
    assert [mark.tag for mark in case] == ["failure", "rerunFailure", "rerunFailure"]


def test_a_command_with_no_tests_that_passes_on_retry_is_flaky(project):
    run = project.shell("[ -e tried ] || { touch tried; exit 1; }", "--retries", "1")
    assert (run.status, gaps(run)["command"]["cause"]) == (3, "flaky")


MET = ["tool:git", "tool:git>=2,<100", "module:pytest", "env:PRESENT", "path:test_it.py"]
UNMET = ["tool:no-such-tool", "tool:git>=99", "module:no_such_module", "env:HIDDEN_TOKEN", "path:missing"]
VARIABLES = {"PRESENT": "1", "HIDDEN_TOKEN": "made-up"}


def test_a_missing_prerequisite_refuses_the_run_by_name(project):
    project.write("gate.toml", f"require = {json.dumps(MET)}")
    assert project.pytest("def test_it(): assert True", env=VARIABLES).status == 0
    run = project.shell("touch ran", *(f"--require={each}" for each in UNMET), env=VARIABLES)
    assert (run.status, run.result["verdict"], list(gaps(run))) == (125, "refused", UNMET)
    assert "--pass-env HIDDEN_TOKEN" in run.stderr
    assert not (project.root / "ran").exists()
    assert project.shell("true", "--require", "kubectl").status == 2


def test_a_missing_prerequisite_of_one_test_leaves_that_test_unconfirmed(project):
    source = f"""
        import pytest
        needing = lambda each: pytest.param(each, marks=pytest.mark.gate_requires(each))

        @pytest.mark.parametrize("need", list(map(needing, {MET + UNMET})))
        def test_it(need): assert need in {MET}
    """
    run = project.pytest(source, env=VARIABLES)
    assert run.status == 3
    assert {name: gap["cause"] for name, gap in gaps(run).items()} == {
        f"test_it[{each}]": "missing-prerequisite" for each in UNMET
    }


def test_a_skipped_subtest_is_unconfirmed_although_its_test_passes(project):
    run = project.pytest(
        """
        import unittest, pytest

        class TestOld(unittest.TestCase):
            def test_unittest(self):
                with self.subTest(): self.skipTest("no database")

        def test_fixture(subtests):
            with subtests.test(): pytest.skip("no database")

        def test_whole(subtests):
            with subtests.test(): assert True
        """
    )
    run.assert_tests_passed()
    gaps = [(gap["id"].rpartition("::")[2], gap["cause"], gap["reason"]) for gap in run.result["unconfirmed"]]
    assert gaps == [
        (name, "skipped", "in a subtest: no database") for name in ("test_unittest", "test_fixture")
    ]
    assert run.status == 3


def test_a_marker_with_an_argument_too_many_is_an_error(project):
    run = project.pytest(
        """
        import pytest

        @pytest.mark.gate_timeout(5, 10)
        def test_two(): assert True

        @pytest.mark.gate_tolerate("dns", category="stray")
        def test_unknown(): assert True

        @pytest.mark.gate_tolerate("dns", reason="a probe")
        def test_with_a_reason(): assert True
        """
    )
    assert list(run.outcomes.values()) == ["error", "error", "passed"]
    assert "gate_tolerate has no argument category" in run.test("test_unknown")["message"]
