"""Each job has a machine of its own, in which all that a plain run promises holds."""

import signal

import pytest
from harness import as_user, wait_until
from harness.lab import IPV4

JOBS = ("run", "--jobs", "2")
OWN_MACHINE = """
    import socket, subprocess

    def test_it():
        with socket.create_server(("127.0.0.1", 8123)), socket.socket(socket.AF_UNIX) as abstract:
            abstract.bind("\\0fixed")
            for folder in ("/tmp", "/var/tmp", "/dev/shm", "/run/lock", os.environ["HOME"]):
                open(f"{folder}/fixed", "x").close()
            assert subprocess.run(["git", "config", "--global", "--get", "fixed.key"]).returncode == 1
            subprocess.run(["git", "config", "--global", "fixed.key", "1"], check=True)
            meet(4)
"""


def test_fixed_ports_and_paths_do_not_collide_as_they_do_under_xdist(project, suite):
    suite(**dict.fromkeys("abcd", OWN_MACHINE))
    run = project.gate("run", "--jobs", "4", "--", "pytest")
    assert (run.status, len(run.outcomes)) == (0, 4)
    run.assert_tests_passed()
    assert not (project.home / "fixed").exists()

    shared = project.gate("run", "--", "pytest", "-n", "4")
    assert sorted(shared.outcomes.values()) == ["failed", "failed", "failed", "passed"]


def test_every_job_is_confined_and_its_findings_have_their_owners(project, lab, suite):
    server = lab.serve(IPV4, 7000)
    dials = f"""
        import socket, subprocess

        def test_granted():
            meet(2)
            with socket.create_connection(("{IPV4}", 7000)) as connection:
                connection.sendall(b"\\n")
                assert connection.recv(1)
        def test_denied():
            assert subprocess.run(["curl", "-s", "http://{IPV4}:7000"]).returncode == 7
        def test_stray():
            subprocess.Popen(["env", "-i", "setsid", "sh", "-c", "sleep 600; : {project.marker}"])
        def test_files():
            assert not os.path.exists("{project.home}/.ssh/id_ed25519")
            with pytest.raises(OSError):
                open("{project.outside}/escaped", "w")
            assert subprocess.run(["umount", "/tmp"]).returncode
    """
    suite(a=dials, b=dials)
    project.write(project.home / ".ssh/id_ed25519")
    run = project.gate(*JOBS, "--allow-egress", f"test_granted={IPV4}:7000", "--", "pytest")
    run.assert_tests_passed()
    assert {each[:2] for each in run.named()} == {
        (category, f"test_{name}.py::{test}")
        for name in "ab"
        for category, test in (("network", "test_denied"), ("stray", "test_stray"))
    }
    denied = [each for each in run.findings if (each["category"], each["status"]) == ("network", "violation")]
    assert [each["process"]["argv"][0] for each in denied] == ["curl", "curl"]
    assert server.connections == 2
    assert not project.marked_processes()


@as_user
def test_a_worker_that_hangs_or_dies_loses_no_test(project, suite):
    suite(
        a="""
        import subprocess
        def test_hangs(): subprocess.run(["sleep", "600"])
        def test_after_the_hang(): pass
        """,
        b="""
        import ctypes
        def test_before(): pathlib.Path("/tmp/b").touch()
        def test_crashes(): ctypes.string_at(0)
        def test_exits(): os._exit(0)
        def test_after(): pass
        """,
    )
    run = project.gate(*JOBS, "--test-timeout", "3", "--", "pytest")
    assert run.status == 1
    assert {test.partition("::")[2]: outcome for test, outcome in run.outcomes.items()} == {
        **dict.fromkeys(("test_after_the_hang", "test_before", "test_after"), "passed"),
        "test_hangs": "timed-out",
        "test_crashes": "crashed",
        "test_exits": "crashed",
    }
    assert "sleep 600" in run.stderr
    assert "SIGSEGV" in run.stderr


@as_user
def test_each_job_has_its_own_services(project, suite):
    project.write(
        "server.py",
        """
        import itertools, socket
        open("/tmp/data", "x").close()
        listener = socket.create_server(("127.0.0.1", 7000))
        print("ready", flush=True)
        for count in itertools.count(1):
            with listener.accept()[0] as connection:
                connection.sendall(b"%d" % count)
        """,
    )
    project.write("gate.toml", 'jobs = 2\n[services.db]\ncommand = "python server.py"\nready = "tcp:7000"\n')
    asks = """
        import socket
        def test_it():
            assert socket.create_connection(("127.0.0.1", 7000)).recv(9) == b"1"
            meet(2)
    """
    suite(a=asks, b=asks)
    run = project.gate("run", "--", "pytest")
    assert (run.status, len(run.outcomes)) == (0, 2)
    (log,) = run.folder.rglob("*db*.log")
    assert sorted(log.read_text().splitlines()) == ["[job 1] ready", "[job 2] ready", "ready"]


@as_user
@pytest.mark.parametrize("where", ["in the controller", "everywhere"])
def test_a_server_of_the_conftest_serves_every_job(project, suite, where):
    project.write(
        "conftest.py",
        f"""
        import http.server, threading

        def pytest_configure(config):
            if {where == "everywhere"} or not hasattr(config, "workerinput"):
                server = http.server.HTTPServer(("127.0.0.1", 8123), http.server.SimpleHTTPRequestHandler)
                threading.Thread(target=server.serve_forever, daemon=True).start()
        """,
    )
    fetches = """
        import urllib.request
        def test_it(): assert b"HTTPServer" in urllib.request.urlopen("http://127.0.0.1:8123/conftest.py").read()
    """
    suite(a=fetches, b=fetches)
    run = project.gate(*JOBS, "--", "pytest")
    assert (run.status, len(run.outcomes), run.findings) == (0, 2, [])


@as_user
def test_the_commands_other_steps_share_files_and_state_with_the_jobs(project, suite):
    uses = """
        import resource
        def test_it():
            meet(2)
            assert open("/tmp/built/tool").read() == open(os.path.expanduser("~/.toolrc")).read() == "made\\n"
            assert (os.umask(0), resource.getrlimit(resource.RLIMIT_NOFILE)[0]) == (0o27, 300)
            assert (os.environ["STEP"], os.environ["PYTHONHASHSEED"]) == ("1", "7")
            pathlib.Path(f"/tmp/built/{__name__}").touch()
    """
    suite(a=uses, b=uses)
    script = """
        set -e; mkdir /tmp/built; echo made | tee /tmp/built/tool ~/.toolrc; umask 027; ulimit -Sn 300
        STEP=1 PYTHONHASHSEED=7 pytest
        ls /tmp/built/test_a /tmp/built/test_b
    """
    run = project.shell(script, "--jobs", "2")
    assert (run.status, len(run.outcomes)) == (0, 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_or_a_kill_leaves_no_worker(project, suite, number):
    waits = f"""
        import subprocess
        @pytest.fixture
        def tidy():
            yield
            note("tidied")
        def test_waits(tidy):
            meet(2)
            subprocess.run(["sh", "-c", "echo >> started; sleep 600; : {project.marker}"])
        def test_later(): note("later")
    """
    suite(a=waits, b=waits)
    started = project.write("started")
    process = project.start_gate(*JOBS, "--", "pytest")
    wait_until(lambda: started.read_text() == "\n\n", "both tests wait")
    process.send_signal(number)
    run = process.wait()
    wait_until(lambda: not project.marked_processes(), "the jails are empty")
    if number == signal.SIGINT:
        assert run.status == -signal.SIGINT
        assert (project.root / "diary").read_text() == "tidied\ntidied\n"
        assert list(run.outcomes.values()) == ["not-run"] * 4
