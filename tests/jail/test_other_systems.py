"""What gate does outside Linux, as far as Linux can show: Python names another system, and lacks what is Linux's."""

import pytest
from harness import GATE, PYTHON, as_user
from harness.advice import paste

MACOS = """
    import os, select, socket, sys, sysconfig, time
    import psutil

    sysconfig.get_config_vars()  # these two find their own parts by the platform's name
    psutil._pslinux.get_procfs_path = lambda: {proc!r}
    sys.platform = "darwin"
    sys.modules.update(dict.fromkeys(["pyroute2", "hermetic_gate.linux.libc"]))
    sys.modules["_scproxy"] = type(sys)("_scproxy")
    sys.modules["_scproxy"].__dict__.update(_get_proxy_settings=dict, _get_proxies=dict)
    for module, names in (
        (os, "O_PATH O_TMPFILE eventfd getrandom memfd_create pidfd_open pipe2 sched_getaffinity setxattr splice"),
        (select, "epoll"),
        (time, "CLOCK_BOOTTIME"),
        (socket, "AF_NETLINK AF_PACKET SO_PEERCRED SOCK_CLOEXEC MSG_CMSG_CLOEXEC"),
    ):
        for name in names.split():
            delattr(module, name)
"""
WINDOWS = """
import os, signal, socket, sys, pytest
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"]))
del os.fork, os.getuid, os.killpg, os.uname, signal.SIGKILL, socket.AF_UNIX
"""


@pytest.fixture
def mac(project, lab):
    """A project on a machine with no /proc. psutil gets another, as it needs none on macOS."""
    proc = lab.folder / "processes"
    proc.mkdir()
    lab.bind("/proc", proc)
    lab.tmpfs("/proc")
    project.write(project.outside / "sitecustomize.py", MACOS.format(proc=str(proc)))
    project.env["PYTHONPATH"] = str(project.outside)
    return project


@as_user
def test_on_macos_the_refusal_recommends_only_what_works_and_then_a_push_is_guarded(mac):
    mac.write("test_it.py", "def test_it(): assert True")
    mac.write(".gitignore", "__pycache__\n")
    mac.write("pyproject.toml", '[tool.gate]\ncommand = ["pytest"]\n')
    mac.make_repository()
    refused = mac.gate("run")
    assert (refused.status, "needs Linux" in refused.stderr, "tracer" in refused.stderr) == (125, True, False)
    paste(mac, refused)
    mac.git("init", "--quiet", "--bare", mac.outside / "remote")
    mac.check(GATE, "hook", "install")
    assert mac.run("git", "push", mac.outside / "remote", "main").status == 0

    mac.write(
        "test_it.py", "import time, pytest\n@pytest.mark.gate_timeout(0.2)\ndef test_it(): time.sleep(600)"
    )
    mac.git("commit", "--all", "--message=Hang")
    blocked = mac.run("git", "push", mac.outside / "remote", "main")
    assert (blocked.status, "test_it.py::test_it timed out" in blocked.stderr) == (1, True)


@as_user
@pytest.mark.parametrize("flags", [("--isolation", "tracer"), ("--isolation", "none", "--watch", "exec")])
def test_on_macos_the_tracer_is_refused_by_name(mac, flags):
    run = mac.shell("true", *flags)
    assert (run.status, "the tracer needs Linux" in run.stderr) == (125, True)


@as_user
def test_on_macos_doctor_recommends_only_what_works(mac):
    run = mac.gate("doctor")
    assert run.status == 125
    assert ("--isolation none" in run.stdout, "--isolation tracer" in run.stdout) == (True, False)


@as_user
def test_on_windows_gate_points_to_wsl_and_its_plugin_lets_pytest_run(project):
    start = "sys.platform = 'win32'\nfrom hermetic_gate.cli.main import main\nmain()"
    run = project.run(PYTHON, "-c", WINDOWS + start, "run")
    assert (run.status, "WSL 2" in run.stderr) == (125, True)

    project.write("test_it.py", "import pytest\n@pytest.mark.gate_timeout(5)\ndef test_it(): assert True")
    start = "sys.exit(pytest.main(['--strict-markers', '-p', 'hermetic_gate', '-p', 'no:cacheprovider']))"
    run = project.run(PYTHON, "-c", WINDOWS + start, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert (run.status, "1 passed" in run.stdout) == (0, True)
