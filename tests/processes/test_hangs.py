"""Each hang is bounded and explained, and the tests after it still run."""

import shutil

import pytest
from harness import GATE, REPOSITORY, as_user

# Long enough for a healthy test, collection or exit on a crowded machine; the hanging test has its own.
HANGS = "import ctypes, os, signal, subprocess, sys, threading, time, pytest\n@pytest.mark.gate_timeout(1)\n"
AFTER = "\ndef test_after(): assert True\n"
TIMED_OUT = {"test_it.py::test_it": "timed-out", "test_it.py::test_after": "passed"}


def test_the_kubectl_example_names_the_holder_and_goes_on(project):
    shutil.copytree(
        REPOSITORY / "examples/kubectl", project.root, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True
    )
    run = project.gate("run", "--test-timeout", "4s")
    assert (run.status, list(run.outcomes.values()), run.findings) == (1, ["timed-out", "passed"], [])
    (hang,) = run.result["hangs"]
    assert hang["explanation"][0].startswith("the test is reading a pipe that `sleep 600` (pid ")
    assert hang["explanation"][0].endswith(", child of ./kubectl, which has exited) still holds open")
    assert hang["explanation"][0] in run.stderr
    assert "in test_apply" in hang["stacks"]
    assert any("sleep 600 [sleeping" in line for line in hang["tree"])
    assert "1 failed, 1 passed" in run.stdout  # although the kill alone would have let it pass


EXPLAINED = {
    "full pipe": (
        "subprocess.Popen(['yes'], stdout=subprocess.PIPE).wait()",
        "is blocked writing to a full pipe that the test is not reading",
    ),
    "slow child": ("subprocess.run(['sleep', '600'])", "the test is waiting for `sleep 600` (pid"),
    "own pipe": ("os.read(os.pipe()[0], 1)", "whose other end it has not closed itself"),
    "select": (
        "import select; select.select([os.popen('sleep 600 &')], [], [])",
        "the test is reading a pipe that `sleep 600`",
    ),
    "asyncio": (
        "import asyncio\n    async def main(): await (await asyncio.create_subprocess_shell('sleep 600 &', stdout=-1)).stdout.read()"
        "\n    asyncio.run(main())",
        "the test is reading a pipe that `sleep 600`",
    ),
    "lock": ("threading.Event().wait()", "the test is waiting for a lock"),
    "woken by any signal": ("signal.pause()", "the test is waiting for a signal"),
    "loop": ("while True: pass", "the test is running"),
}


@as_user
@pytest.mark.parametrize("kind", EXPLAINED)
def test_a_hang_is_explained(project, kind):
    body, sentence = EXPLAINED[kind]
    run = project.pytest(f"{HANGS}def test_it():\n    {body}{AFTER}")
    assert (run.status, run.outcomes, run.findings) == (1, TIMED_OUT, [])
    assert sentence in run.test("test_it")["message"]
    assert run.stdout.count("test session starts") == 1


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_rest_run_after_a_hang_in_native_code_with_signals_blocked(project, workers):
    body = "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); ctypes.PyDLL(None).sleep(600)"
    before = "def test_before(): open('ran', 'a').write('x')\n"
    run = project.pytest(
        f"{before}{HANGS}def test_it(): {body}{AFTER}", env={"PYTEST_ADDOPTS": f"-n {workers}"}
    )
    assert (run.status, run.outcomes) == (1, TIMED_OUT | {"test_it.py::test_before": "passed"})
    assert (project.root / "ran").read_text() == "x"


@as_user
def test_a_test_cannot_talk_its_way_out_of_a_timeout(project):
    body = "try: time.sleep(600)\n    except BaseException: pass"
    run = project.pytest(f"{HANGS}@pytest.mark.xfail\ndef test_it():\n    {body}{AFTER}")
    assert (run.status, run.outcomes) == (1, TIMED_OUT)
    assert "1 failed, 1 passed" in run.stdout


@as_user
def test_the_bound_covers_setup_and_teardown_and_spares_a_wider_fixtures_server(project):
    run = project.pytest("""
        import subprocess, time, pytest

        @pytest.fixture(scope="module", autouse=True)
        def server():
            with subprocess.Popen(["sleep", "600"]) as process:
                yield process
                process.kill()

        @pytest.fixture
        def slow_start(): time.sleep(600)

        @pytest.fixture
        def slow_end():
            yield
            time.sleep(600)

        @pytest.mark.gate_timeout(1)
        def test_setup(slow_start): assert True
        @pytest.mark.gate_timeout("1s")
        def test_teardown(slow_end): assert True
        def test_server_lives(server): assert server.poll() is None
    """)
    assert list(run.outcomes.values()) == ["timed-out", "timed-out", "passed"]


@as_user
def test_a_longer_marker_is_respected_and_sigalrm_is_left_alone(project):
    run = project.pytest(
        """
        import signal, time, pytest

        @pytest.mark.timeout(60)
        def test_theirs(): time.sleep(4.2)

        def test_alarm():
            assert (signal.getsignal(signal.SIGALRM), signal.alarm(0)) == (signal.SIG_DFL, 0)
        """,
        *("--test-timeout", "4s"),
    )
    assert run.status == 0


@pytest.mark.parametrize("workers", ["0", "2", "1 --max-worker-restart=0"])
def test_the_rest_run_after_a_crash(project, workers):
    run = project.pytest(
        f"""
        import ctypes, os, subprocess, sys, pytest

        @pytest.fixture(scope="session", autouse=True)
        def server():
            with subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()", "{project.marker}"]) as process:
                yield
                process.kill()

        def test_segfault(): ctypes.string_at(0)
        def test_between(): assert True
        def test_killed_for_memory(): os.kill(os.getpid(), 9)
        def test_after(): assert True
        """,
        env={"PYTEST_ADDOPTS": f"-n {workers}"},
    )
    assert (run.status, run.findings) == (1, [])
    assert list(run.outcomes.values()) == ["crashed", "passed", "crashed", "passed"]
    assert workers != "0" or "SIGSEGV" in run.test("test_segfault")["message"]


@as_user
def test_a_run_that_stops_at_its_first_failure_also_stops_at_a_crash(project):
    run = project.pytest("import os\ndef test_it(): os.abort()" + AFTER, env={"PYTEST_ADDOPTS": "-x"})
    assert list(run.outcomes.values()) == ["crashed", "not-run"]


@as_user
def test_a_script_with_two_pytest_runs_is_resumed_without_repeats(project):
    project.write("test_a.py", "def test_a(): open('ran', 'a').write('a')")
    project.write("test_b.py", "import os\ndef test_b(): os.abort()" + AFTER)
    project.write("test_c.py", "def test_c(): assert True")
    run = project.shell("pytest test_a.py && pytest test_b.py && pytest test_c.py")
    assert list(run.outcomes.values()) == ["passed", "crashed", "passed", "passed"]
    assert (project.root / "ran").read_text() == "a"


def test_a_thread_that_blocks_the_exit_is_reported_with_its_stack(project):
    source = "import threading\ndef lingers(): threading.Event().wait()\ndef test_it(): threading.Thread(target=lingers).start()"
    run = project.pytest(source, "--test-timeout", "4s")
    run.assert_tests_passed()
    (hang,) = run.result["hangs"]
    assert (run.status, hang["phase"]) == (1, "exit")
    assert "hung at exit" in run.stderr
    assert "test_it.py:2 in lingers" in run.stderr


@as_user
@pytest.mark.parametrize("file", ["conftest.py", "test_it.py"])
def test_a_hang_in_collection_is_bounded(project, file):
    project.write(file, "import time\ntime.sleep(600)")
    run = project.gate("run", "--test-timeout", "4s", "--", "pytest")
    assert (run.status, run.result["hangs"][0]["owner"]) == (1, "collection")
    assert f"{file}:2" in run.stderr


@as_user
def test_a_script_that_goes_on_after_pytest_is_not_a_hang_at_exit(project):
    project.write("test_it.py", AFTER)
    assert (
        project.python("import pytest, time; pytest.main([]); time.sleep(4.2)", "--test-timeout", "4s").status
        == 0
    )


def test_the_runs_time_limit_explains_any_command(project):
    run = project.shell("(sleep 600 &) | cat", "--timeout", "1s")
    assert run.status == 124
    assert "`cat` (pid" in run.stderr
    assert "is reading a pipe that `sleep 600`" in run.stderr


@as_user
def test_a_slow_test_is_announced_with_what_it_waits_on(project):
    project.write("gate.toml", 'slow-after = "0.5s"')
    project.write("test_it.py", "import os\ndef test_it(): os.system('until [ -e go ]; do sleep 0.01; done')")
    process = project.start_gate("run", "--", "pytest")
    process.wait_for("test_it.py::test_it has taken 0.5s so far: the test is waiting for `sh -c")
    project.write("go")
    assert process.wait().status == 0


@as_user
@pytest.mark.parametrize("enter", ["breakpoint()", "import pdb; pdb.Pdb().set_trace()"])
def test_the_clock_stops_in_a_debugger(project, enter):
    project.write("test_it.py", f"{HANGS}def test_it():\n    {enter}\n    assert True")
    terminal = project.start_in_terminal(GATE, "run", "--", "pytest", "-s")
    terminal.expect_exact("(Pdb)")
    terminal.sendline("time.sleep(2); print('slept' * 2)")
    terminal.expect("sleptslept")
    terminal.sendline("continue")
    terminal.expect("1 passed")


@as_user
def test_a_test_is_bounded_without_a_jail_too(project):
    run = project.pytest(
        f"{HANGS}def test_it(): os.popen('sleep 600 &').read(){AFTER}", "--isolation", "none"
    )
    assert run.outcomes == TIMED_OUT
