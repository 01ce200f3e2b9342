"""In a terminal, the command behaves as it does without gate."""

import json
import signal
import time

import pexpect
import psutil
import pytest
from harness import GATE, as_user, need, wait_until

PROMPT = "shell is ready> "
WAITS = """
    import signal
    import pytest

    @pytest.fixture
    def resource():
        yield
        print("teardown ran", flush=True)

    def test_passes(): assert True

    def test_waits(resource):
        print("now waiting", flush=True)
        signal.pause()
"""
# Prints the name of each signal as it arrives, and ends at a line of input.
LISTENS = """
    import os, signal, sys

    def tell(number, _):
        os.write(1, f"got {signal.Signals(number).name} at {tuple(os.get_terminal_size())}\\n".encode())

    for number in (signal.SIGINT, signal.SIGWINCH, signal.SIGCONT):
        signal.signal(number, tell)
    os.write(1, b"listening\\n")
    print("read", sys.stdin.readline().upper())
"""


def finish(terminal):
    """Return what is printed from here to the end."""
    terminal.expect(pexpect.EOF)
    terminal.wait()
    return terminal.before


def latest_result(project):
    return json.loads((project.root / ".gate/latest/result.json").read_text())


@pytest.fixture
def shell(project):
    """An interactive shell, for job control."""
    terminal = project.start_in_terminal(need("bash"), "--norc", "--noediting", "-i", env={"PS1": PROMPT})
    terminal.expect_exact(PROMPT)
    return terminal


def test_output_is_coloured_and_the_log_has_it_too(project):
    project.write("test_it.py", "def test_it(): assert True")
    terminal = project.start_in_terminal(GATE, "run", "--", "pytest")
    assert "\x1b[32m" in finish(terminal).partition("1 passed")[0]
    assert terminal.exitstatus == 0
    assert "1 passed" in (project.root / ".gate/latest/output.log").read_text()


@as_user
def test_only_streams_that_are_terminals_look_like_terminals(project):
    probe = "import os; print(*map(os.isatty, range(3)))"
    finish(project.start_in_terminal("sh", "-c", f"{GATE} run -- python -c '{probe}' > seen"))
    assert (project.root / "seen").read_text() == "True False True\n"


def test_ctrl_c_runs_teardown_and_writes_the_report(project):
    project.write("test_it.py", WAITS)
    terminal = project.start_in_terminal(GATE, "run", "--", "pytest", "-s")
    terminal.expect("now waiting")
    terminal.sendintr()
    assert "teardown ran" in finish(terminal)
    assert terminal.signalstatus == signal.SIGINT
    result = latest_result(project)
    assert (result["exit_code"], result["verdict"]) == (130, "unconfirmed")
    assert result["tests"][0]["outcome"] == "passed"


def test_one_ctrl_c_is_one_sigint(project):
    project.write("listens.py", LISTENS)
    terminal = project.start_in_terminal(GATE, "run", "--", "python", "listens.py")
    terminal.expect("listening")
    terminal.sendintr()
    terminal.expect("got SIGINT")
    terminal.sendline("the end")
    rest = finish(terminal)
    assert "read THE END" in rest
    assert "got SIGINT" not in rest


def test_a_second_ctrl_c_ends_a_command_that_carries_on(project):
    project.write("listens.py", LISTENS)
    terminal = project.start_in_terminal(GATE, "run", "--", "python", "listens.py", project.marker)
    terminal.expect("listening")
    terminal.sendintr()
    terminal.expect("got SIGINT")
    terminal.sendintr()
    finish(terminal)
    assert terminal.signalstatus == signal.SIGINT
    assert latest_result(project)["exit_code"] == 130
    assert project.marked_processes() == []


@as_user
def test_ctrl_c_also_stops_an_enclosing_script(project):
    script = f"{GATE} run -- sh -c 'echo begun; exec cat'; touch went-on"
    terminal = project.start_in_terminal(need("bash"), "-c", script)
    terminal.expect("begun")
    terminal.sendintr()
    finish(terminal)
    assert not (project.root / "went-on").exists()


def test_a_resize_reaches_the_command(project):
    project.write("listens.py", LISTENS)
    terminal = project.start_in_terminal(GATE, "run", "--", "python", "listens.py")
    terminal.expect("listening")
    terminal.setwinsize(50, 132)
    terminal.expect_exact("got SIGWINCH at (132, 50)")
    terminal.sendline()
    finish(terminal)
    assert terminal.exitstatus == 0


@pytest.mark.parametrize("flags", ["", "--watch exec"])
def test_ctrl_z_stops_the_command_and_its_deadline_until_fg(project, shell, flags):
    limit = 3
    project.write("listens.py", LISTENS)
    shell.sendline(f"gate run {flags} --timeout {limit} -- python listens.py {project.marker}")
    shell.expect("listening")
    shell.sendcontrol("z")
    shell.expect("Stopped")
    shell.expect_exact(PROMPT)
    (command,) = (process for process in project.marked_processes() if "run" not in process.cmdline())
    wait_until(
        lambda: command.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP),
        "the command has stopped",
    )

    time.sleep(limit)  # the passing of the deadline is the event under test
    shell.sendline("fg")
    shell.expect("got SIGCONT")
    shell.sendline("the end")
    shell.expect("read THE END")
    shell.expect_exact(PROMPT)
    assert latest_result(project)["exit_code"] == 0


@as_user
def test_a_run_in_the_background_is_not_stopped(project, shell):
    shell.sendline("gate run -- echo ran & wait $!; echo status=$?")
    shell.expect(r"status=(\d+)")
    assert shell.match[1] == "0"


def test_pdb_works(project):
    project.write("test_it.py", "def test_it():\n    answer = 6\n    breakpoint()\n    assert answer == 6\n")
    terminal = project.start_in_terminal(GATE, "run", "--", "pytest")
    terminal.expect_exact("(Pdb)")
    terminal.sendline("p answer * 7007")
    terminal.expect("42042")
    terminal.sendline("continue")
    finish(terminal)
    assert terminal.exitstatus == 0


@as_user
def test_the_terminals_modes_are_put_back(project):
    script = f"stty -g > before; {GATE} run -- stty raw -echo; stty -g > after"
    finish(project.start_in_terminal("sh", "-c", script))
    assert latest_result(project)["exit_code"] == 0
    assert (project.root / "after").read_text() == (project.root / "before").read_text()


@as_user
def test_closing_the_terminal_ends_the_run(project):
    project.write("listens.py", LISTENS)
    terminal = project.start_in_terminal(GATE, "run", "--", "python", "listens.py", project.marker)
    terminal.expect("listening")
    terminal.ptyproc.fileobj.close()
    wait_until(lambda: not project.marked_processes(), "no process of the run is left")
    assert latest_result(project)["exit_code"] == 128 + signal.SIGHUP
