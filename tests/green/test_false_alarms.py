"""A healthy suite is green, however odd."""

import sys

import pytest
from harness import GATE, as_user

pytestmark = as_user

IN_DB = "import time\ndef interactions(): time.sleep(600)\ndef interaction(): interactions()"


def test_the_last_line_of_cargo_test_is_not_taken_for_pytests(project):
    line = "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s"
    assert project.shell(f"echo '{line}'").status == 0


def test_a_hang_in_a_function_with_a_debuggers_name_times_out_even_on_a_terminal(project):
    project.write("db.py", IN_DB)
    project.write("test_it.py", "import db\ndef test_it(): db.interaction()")
    terminal = project.start_in_terminal(GATE, "run", "--test-timeout", "3", "--", "pytest")
    terminal.expect("timed out after 3s")
    terminal.expect("Report:")
    assert "paused" not in terminal.before


def test_a_debugger_with_no_terminal_is_a_hang(project):
    project.write("test_it.py", "import pytest\n@pytest.mark.gate_timeout(1)\ndef test_it(): breakpoint()")
    run = project.shell("mkfifo /tmp/in; pytest <>/tmp/in")
    assert (run.status, run.outcomes) == (1, {"test_it.py::test_it": "timed-out"})


MAKEREPORT = "@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport(item):\n report = (yield).get_result()\n "
RENAME = """
import pytest
def rename(item, text):
    if hasattr(item, "_nodeid"):
        item._nodeid = text
    else:
        item._id = __import__("_pytest.nodeid").nodeid.coerce_node_id(text)
"""
HOOKS = {
    "a report's id": MAKEREPORT + "report.nodeid = 'nicely ' + item.name",
    "a report's context": MAKEREPORT + "report.context = {'browser': 'any'}",
    "an id at collection": "def pytest_collection_modifyitems(items):\n for item in items: rename(item, 'it ' + item.name)",
    "an id after collection": "def pytest_collection_finish(session):\n for item in session.items: rename(item, item.nodeid + ' now')",
    "an id at setup": "def pytest_runtest_setup(item): rename(item, 'the same for all')",
}


@pytest.mark.parametrize("hook", HOOKS.values(), ids=HOOKS)
def test_hooks_and_reasons_that_pytest_takes_change_no_outcome(project, hook):
    project.write("conftest.py", RENAME + hook)
    run = project.pytest(
        """
        import pytest
        def test_passes(): pass
        @pytest.mark.xfail(reason=1234)
        def test_number(): assert False
        @pytest.mark.xfail(reason=None)
        def test_none(): assert False
        """
    )
    outcomes = {"test_passes": "passed", "test_number": "xfailed", "test_none": "xfailed"}
    assert (run.status, run.outcomes) == (0, {f"test_it.py::{name}": each for name, each in outcomes.items()})


@pytest.mark.parametrize("command", ["python -m unittest check_it", "python check_it.py"])
def test_a_pytest_that_a_unittest_test_runs_is_part_of_that_test(project, command):
    project.write("broken/test_broken.py", "def test_it(): assert False")
    project.write(
        "check_it.py",
        """
        import subprocess, unittest, pytest
        class Check(unittest.TestCase):
            def test_child(self): self.assertEqual(subprocess.run(["pytest", "broken"]).returncode, 1)
            def test_inside(self): self.assertEqual(pytest.main(["broken"]), 1)
        if __name__ == "__main__":
            unittest.main()
        """,
    )
    run = project.gate("run", "--", *command.split())
    assert (run.status, "Ran 2 tests" in run.stderr) == (0, True)


def test_a_mock_of_os_counts_only_the_tests_own_calls(project):
    run = project.pytest(
        """
        from unittest import mock
        def test_it():
            with mock.patch("os.fsdecode") as decode, mock.patch("os.fspath") as fspath:
                open("written", "w").close()
                open(b"bytes", "w").close()
            assert decode.call_count == fspath.call_count == 0
        """
    )
    assert run.status == 0


def test_a_bug_in_the_handling_of_a_message_is_reported_as_one(project):
    project.write("test_it.py", "def test_it(): pass")
    program = """
        from hermetic_gate.adapters.pytest.adapter import PytestAdapter
        from hermetic_gate.cli.main import main
        PytestAdapter._result = lambda *_: {}["missing"]
        main()
    """
    run = project.run(
        sys.executable, project.write(project.outside / "broken.py", program), "run", "--", "pytest"
    )
    assert (run.status, "KeyError" in run.stderr) == (70, True)


def test_what_a_test_writes_to_the_plugins_pipe_is_passed_over(project):
    lines = b'{"event": "TestFinished"}\n{"event": "TestStarted", "id": 1, "tag": []}\n[\n{"event": "x"}\n'
    run = project.pytest(f"import os\ndef test_it(): os.write(200, {lines!r})")
    assert (run.status, run.outcomes) == (0, {"test_it.py::test_it": "passed"})
