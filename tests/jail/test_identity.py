"""The command runs as its caller, and a healthy suite cannot tell that it is in a jail."""

import os
import signal

from harness import GATE, as_root, as_user, need
from harness.accounts import SPARE_ID

CAP_SYS_ADMIN = 21

ORDINARY_SUITE = """
    import concurrent.futures, getpass, multiprocessing, os, pty, socket, subprocess
    from multiprocessing import shared_memory

    import pytest

    def exchange(server, client):
        with server, client, server.accept()[0] as peer:
            client.sendall(b"ping")
            return peer.recv(4)

    @pytest.mark.parametrize("name", ["localhost", "alias.test", "own name"])
    def test_local_names_resolve(name):
        assert socket.gethostbyname(socket.gethostname() if name == "own name" else name).startswith("127.")

    @pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1"])
    def test_loopback(host):
        server = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        assert exchange(server, socket.create_connection(server.getsockname()[:2])) == b"ping"

    def test_unix_socket(tmp_path):
        server = socket.create_server(str(tmp_path / "socket"), family=socket.AF_UNIX)
        client = socket.socket(socket.AF_UNIX)
        client.connect(server.getsockname())
        assert exchange(server, client) == b"ping"

    @pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
    def test_process_pool(method):
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            assert list(pool.map(abs, [-1, -2])) == [1, 2]

    def test_shared_memory():
        memory = shared_memory.SharedMemory(create=True, size=1)
        memory.close()
        memory.unlink()

    def test_pty():
        master, slave = pty.openpty()
        assert subprocess.check_output(["tty"], stdin=slave, text=True).strip() == os.ttyname(slave)

    def test_devices():
        assert len(open("/dev/urandom", "rb").read(4)) == 4
        assert subprocess.check_output("echo text | cat /dev/stdin /dev/null", shell=True) == b"text\\n"

    def test_script_in_a_temporary_folder(tmp_path):
        (tmp_path / "tool").write_text("#!/bin/sh\\nexit 7")
        (tmp_path / "tool").chmod(0o755)
        assert subprocess.call([tmp_path / "tool"]) == 7

    def test_folders_can_be_renamed():
        os.rename("data", "renamed")
        os.rename("renamed", "data")

    def test_user_has_a_name():
        assert subprocess.check_output(["id", "-un"], text=True).strip() == getpass.getuser()
"""


def test_an_ordinary_suite_passes_as_it_does_outside(project, lab):
    lab.add_host("127.0.0.1", "alias.test")
    project.write("data/file")
    project.write("test_it.py", ORDINARY_SUITE)
    project.check("pytest")
    run = project.gate("run", "--", "pytest")
    run.assert_tests_passed()
    assert run.status == 0


def test_the_command_has_the_callers_ids_umask_and_host_name(project):
    script = "id -u; id -g; umask; uname -n; ulimit -n"
    assert project.shell(script).stdout == project.check("sh", "-c", script)


def test_the_command_is_not_pid_1_and_sees_no_process_of_the_host(project):
    project.start("sh", "-c", "echo ready; kill -STOP $$", project.marker).wait_for("ready")
    project.write("look.sh", "echo $$; cat /proc/[0-9]*/cmdline")
    pid, command_lines = project.gate("run", "--", "sh", "look.sh").stdout.split("\n", 1)
    assert int(pid) > 1
    assert "look.sh" in command_lines
    assert project.marker not in command_lines


def test_the_command_has_namespaces_of_its_own(project):
    script = "cd /proc/self/ns; readlink user net pid mnt ipc uts"
    inside = project.shell(script).stdout.split()
    assert len(inside) == 6
    assert set(inside).isdisjoint(project.check("sh", "-c", script).split())


def test_no_signal_is_ignored_or_blocked(project):
    script = f"trap '' HUP USR1; exec {GATE} run -- grep -E '^Sig(Ign|Blk)' /proc/self/status"
    masks = [int(line.split()[1], 16) for line in project.check("sh", "-c", script).splitlines()]
    standard_signals = (1 << signal.SIGSYS) - 1  # the C library keeps some higher ones for itself
    assert [mask & standard_signals for mask in masks] == [0, 0]


def test_an_orphan_is_reaped(project):
    run = project.shell("""
        orphan=$(sh -c 'true & echo $!')
        while [ -e /proc/$orphan ]; do sleep 0.01; done
        echo reaped
    """)
    assert run.stdout == "reaped\n"


@as_user
def test_an_unreadable_file_is_unreadable(project):
    run = project.shell("""
        for file in file /tmp/file ~/file; do
            echo secret > $file; chmod 0 $file; cat $file || echo unreadable
        done
        awk '/^Cap(Prm|Eff|Amb)/ { print $2 }' /proc/self/status
    """)
    assert run.stdout.split() == ["unreadable"] * 3 + ["0" * 16] * 3


@as_root
def test_root_can_still_give_files_away_and_become_another_user(project):
    run = project.python(f"""
        import os
        open("given", "w").close()
        os.chown("given", {SPARE_ID}, {SPARE_ID})
        os.setgroups([])
        os.setgid({SPARE_ID})
        os.setuid({SPARE_ID})
        open("/tmp/file", "w").close()
        print(os.stat("/tmp/file").st_uid)
    """)
    assert run.stdout == f"{SPARE_ID}\n"
    assert os.stat(project.root / "given").st_uid == SPARE_ID


@as_root
def test_root_lacks_the_capability_to_change_the_mounts(project):
    run = project.shell("awk '/^Cap(Prm|Eff|Bnd)/ { print $2 }' /proc/self/status")
    assert [int(mask, 16) >> CAP_SYS_ADMIN & 1 for mask in run.stdout.split()] == [0, 0, 0]


def test_ssh_does_not_complain_about_who_owns_an_included_file(project, lab):
    need("ssh")
    lab.tmpfs("/etc/ssh")
    lab.write("/etc/ssh/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n")
    lab.write("/etc/ssh/ssh_config.d/site.conf", "Host *\n    Port 2222\n")
    project.write(project.home / ".ssh/config", "Host *\n    User from-the-real-home\n")
    run = project.gate("run", "--", "ssh", "-G", "mock.test")
    assert run.status == 0
    assert "Bad owner" not in run.stderr
    assert f"user {project.account.name}" in run.stdout.splitlines()
