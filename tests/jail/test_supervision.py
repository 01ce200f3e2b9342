"""A run ends when its command does, or at its time limit, and takes every process with it."""

import signal

import pytest
from harness import GATE, as_user

# Leaves its session, outlives its parent, and keeps the standard streams open.
LEAK = """
    import os, signal, sys
    if "stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.fork() == 0:
        os.setsid()
        signal.pause()
"""
HANGS_IN_THE_MIDDLE = """
    import signal
    from pathlib import Path

    def test_passes(): assert True
    def test_fails(): assert False
    def test_hangs():
        Path("hanging").touch()
        signal.pause()
    def test_never_reached(): assert True
"""


def test_a_pipeline_ends_with_the_command_although_a_leaked_child_holds_its_output(project):
    project.write("leak.py", LEAK)
    command = f"python leak.py {project.marker}; echo finished"
    run = project.run("sh", "-c", f"{GATE} run -- sh -c '{command}' 2>&1 | tee copy")
    assert "finished" in run.stdout
    assert run.result["command_exit_code"] == 0
    assert project.marked_processes() == []


@pytest.mark.parametrize("name", ["TERM", "INT", "KILL"])
def test_a_command_that_signals_its_process_group_harms_neither_gate_nor_the_pipeline(project, name):
    pipeline = (
        f"{{ {GATE} run -- sh -c 'kill -{name} 0'; echo gate said $?; }} | cat; echo the script went on"
    )
    run = project.run("sh", "-c", pipeline)
    assert run.stdout == "gate said 1\nthe script went on\n"
    assert run.result["verdict"] == "failed"


@as_user
def test_a_command_that_closes_its_output_is_still_waited_for(project):
    process = project.start_gate(
        "run", "--", "sh", "-c", "exec >&- 2>&-; touch closed; until [ -e go ]; do sleep 0.01; done; exit 7"
    )
    process.wait_for(project.root / "closed")
    project.write("go")
    assert process.wait().result["command_exit_code"] == 7


@as_user
def test_a_reader_that_leaves_early_does_not_cost_the_result(project):
    run = project.run("sh", "-c", f"{GATE} run -- seq 1000000 | head -1")
    assert run.stdout == "1\n"
    assert run.result["exit_code"] in (0, 1)
    assert "Traceback" not in run.stderr


@as_user
def test_standard_input_reaches_the_command(project):
    assert project.gate("run", "--", "cat", stdin="typed\n").stdout == "typed\n"
    assert project.check("sh", "-c", f"echo piped | {GATE} run -- cat") == "piped\n"


@as_user
def test_gate_runs_with_standard_input_closed(project):
    assert project.check("sh", "-c", f"{GATE} run -- echo ran <&-") == "ran\n"


def test_after_the_time_limit_every_test_has_an_outcome(project):
    run = project.pytest(HANGS_IN_THE_MIDDLE, "--timeout", "4s")
    assert (run.status, run.result["verdict"]) == (124, "failed")
    assert run.outcomes == {
        "test_it.py::test_passes": "passed",
        "test_it.py::test_fails": "failed",
        "test_it.py::test_hangs": "timed-out",
        "test_it.py::test_never_reached": "not-run",
    }
    assert "test_hangs" in run.stderr


@as_user
def test_the_time_limit_sends_term_to_every_process_group(project):
    project.write(
        "polite.sh",
        """
        trap "touch $1.got-term; exit" TERM
        while :; do sleep 0.01; done
        """,
    )
    run = project.shell("setsid sh polite.sh detached & exec sh polite.sh leader", "--timeout", "1s")
    assert run.status == 124
    assert sorted(file.stem for file in project.root.glob("*.got-term")) == ["detached", "leader"]


@as_user
def test_what_ignores_term_is_killed_before_gate_returns(project):
    project.write("leak.py", LEAK + "    print('leaked', flush=True)\n    signal.pause()\n")
    run = project.gate("run", "--timeout", "1s", "--", "python", "leak.py", "stubborn", project.marker)
    assert (run.status, run.stdout) == (124, "leaked\n")
    assert project.marked_processes() == []


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, -signal.SIGINT), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_a_signal_to_gate_ends_the_run_with_a_report(project, number, status):
    project.write("test_it.py", HANGS_IN_THE_MIDDLE)
    process = project.start_gate("run", "--", "pytest", "-k", f"not fails and not {project.marker}")
    process.wait_for(project.root / "hanging")
    process.send_signal(number)
    run = process.wait()
    assert run.status == status
    assert (run.result["exit_code"], run.result["verdict"]) == (128 + number, "unconfirmed")
    assert run.outcomes["test_it.py::test_passes"] == "passed"
    assert run.outcomes["test_it.py::test_never_reached"] == "not-run"
    assert project.marked_processes() == []


@as_user
def test_an_interrupted_run_in_which_a_test_had_failed_is_failed(project):
    project.write("test_it.py", HANGS_IN_THE_MIDDLE)
    process = project.start_gate("run", "--", "pytest")
    process.wait_for(project.root / "hanging")
    process.send_signal(signal.SIGTERM)
    run = process.wait()
    assert (run.status, run.result["verdict"]) == (143, "failed")
