"""What the command can see and change of the host's files."""

import os
import stat

import pytest
from harness import as_user
from harness.servers import GREETING
from harness.waiting import wait_until

DIAL = """
    import socket
    with socket.socket(socket.AF_UNIX) as client:
        try:
            client.connect({path!r})
        except OSError:
            print("unreachable")
        else:
            client.sendall(b"\\n")
            print(client.makefile().read())
"""


def test_home_is_an_empty_scratch_folder_that_the_password_entry_names(project):
    run = project.python("""
        import os, pwd
        print(os.environ["HOME"], pwd.getpwuid(os.getuid()).pw_dir, pwd.getpwnam(os.environ["USER"]).pw_dir)
        print(*(name for name in os.listdir(os.environ["HOME"]) if not name.startswith(".")))
        open(os.path.expanduser("~/written"), "w").close()
    """)
    assert (run.status, run.stdout.split()) == (0, ["/run/gate/home"] * 3)
    assert os.listdir(project.home) == []


def test_a_user_with_no_password_entry_still_gets_the_scratch_home(project, lab):
    lab.replace("/etc/passwd", "nobody:x:65534:65534::/nonexistent:/bin/false\n")
    run = project.python("import os, pwd; print(pwd.getpwuid(os.getuid()).pw_dir)")
    assert run.stdout == "/run/gate/home\n"


def test_nothing_in_home_or_tmp_outlasts_the_run(project):
    files = " ".join(f"{folder}/{project.marker}" for folder in ("~", "/tmp", "/var/tmp", "/dev/shm", "/run"))
    assert project.shell(f"touch {files}").status == 0
    assert project.shell(f"ls {files}").stdout == ""
    assert project.run("sh", "-c", f"ls {files}").stdout == ""
    assert list(project.tmp.glob("gate-*/run-*")) == []


def test_dot_entries_of_the_real_home_are_hidden_and_the_rest_is_readable(project):
    for name in (".netrc", ".ssh/id_ed25519", ".config/service/token"):
        project.write(project.home / name, "secret\n")
    project.write(project.home / "data/table", "public\n")
    run = project.shell(f"cd {project.home}; cat .netrc .ssh/id_ed25519 .config/service/token data/table")
    assert run.stdout == "public\n"


def test_the_home_in_the_password_entry_is_hidden_when_home_names_another(project):
    secret = project.write(project.home / ".netrc", "secret\n")
    run = project.shell(f"cat {secret}; echo ran", env={"HOME": project.outside})
    assert run.stdout == "ran\n"


@as_user
@pytest.mark.parametrize("home", [None, "", "/", "/nonexistent"])
def test_the_jail_starts_whatever_home_is(project, home):
    run = project.shell("echo $HOME", env={"HOME": home})
    assert (run.status, run.stdout) == (0, "/run/gate/home\n")


def test_the_host_is_read_only_and_the_work_tree_is_writable(project):
    kept = [project.write(folder / "kept", "before") for folder in (project.outside, project.home)]
    project.shell(f"""
        for folder in {project.outside} {project.home} {project.root}; do
            echo after > $folder/kept; touch $folder/new
        done
    """)
    assert [file.read_text() for file in kept] == ["before", "before"]
    assert os.listdir(project.outside) == os.listdir(project.home) == ["kept"]
    assert (project.root / "new").stat().st_uid == project.account.uid


def test_variables_that_point_into_the_real_home_or_the_checkout_do_not_lead_writes_there(project):
    project.write("temp/.keep")
    project.write(project.home / ".cache/.keep")
    project.make_repository()
    pointers = {
        "XDG_CACHE_HOME": project.home / ".cache",
        "XDG_CONFIG_HOME": project.root / "temp",
        "GIT_CONFIG_GLOBAL": project.root / "temp/gitconfig",
        "GNUPGHOME": project.home / ".gnupg",
        "TMPDIR": project.root / "temp",
        "TEMP": project.root / "temp",
    }
    run = project.shell(
        """
        set -e
        for folder in "${XDG_CACHE_HOME:-$HOME/.cache}" "${XDG_CONFIG_HOME:-$HOME/.config}" \\
                "${GNUPGHOME:-$HOME/.gnupg}"; do
            mkdir -p "$folder"; touch "$folder/written"
        done
        git config --global user.name Written
        mktemp
        python -c 'import tempfile; tempfile.mkstemp()'
        """,
        env=pointers,
    )
    assert run.status == 0
    assert project.git("status", "--porcelain") == ""
    assert [path.name for path in project.home.rglob("*")] == [".cache", ".keep"]


def test_private_folders_are_open_to_all_like_the_hosts(project):
    run = project.shell("stat -c %a /tmp /var/tmp /dev/shm")
    assert [int(mode, 8) for mode in run.stdout.split()] == [stat.S_ISVTX | 0o777] * 3


def test_the_table_of_mounts_lists_nothing_of_the_scratch_folder(project):
    targets = [line.split()[1] for line in project.shell("cat /proc/mounts").stdout.splitlines()]
    assert str(project.root) in targets
    assert [target for target in targets if target.startswith(str(project.tmp))] == []


def test_expose_shows_one_hidden_path_read_only(project):
    shown = project.write(project.home / ".config/tool/settings", "shown\n")
    single = project.write(project.home / ".toolrc", "single\n")
    hidden = project.write(project.home / ".config/other/token", "secret\n")
    script = f"cat {shown} {single} {hidden}; echo changed > {shown}"
    run = project.shell(script, "--expose", shown.parent, "--expose", single)
    assert run.stdout == "shown\nsingle\n"
    assert shown.read_text() == "shown\n"


def test_writable_lets_writes_reach_the_host_there_only(project):
    folders = [project.outside / "open", project.home / ".cache/open", project.outside / "closed"]
    for folder in folders:
        folder.mkdir(parents=True)
    script = "touch " + " ".join(f"{folder}/written" for folder in folders)
    project.shell(script, "--writable", "../outside/open", "--writable", folders[1])
    assert [os.listdir(folder) for folder in folders] == [["written"], ["written"], []]


@as_user
@pytest.mark.parametrize("flag", ["--expose", "--writable"])
def test_an_opening_that_does_not_exist_is_named(project, flag):
    run = project.shell("true", flag, project.outside / "missing")
    assert str(project.outside / "missing") in run.stderr
    assert run.status != 70
    assert os.listdir(project.outside) == []


@pytest.mark.parametrize("place", ["run", "dot-folder", "home", "elsewhere", "abstract"])
def test_a_unix_socket_of_the_host_is_out_of_reach(project, lab, place):
    lab.tmpfs("/run")
    (project.home / ".agent").mkdir()
    path = {
        "run": "/run/mock.sock",
        "dot-folder": f"{project.home}/.agent/mock.sock",
        "home": f"{project.home}/mock.sock",
        "elsewhere": f"{project.outside}/mock.sock",
        "abstract": "\0mock",
    }[place]
    server = lab.serve_unix(path)
    project.write("dial.py", DIAL.format(path=path))
    assert GREETING in project.check("python", "dial.py")
    assert project.gate("run", "--", "python", "dial.py").stdout == "unreachable\n"
    assert server.connections == 1


@as_user
def test_sockets_of_the_host_that_come_and_go_while_the_jail_is_built_stop_no_run(project):
    churn = """
import itertools, os, socket, sys, time
held = {}
for number in itertools.count():
    held[number] = socket.socket(socket.AF_UNIX)
    held[number].bind(f"{sys.argv[1]}/{number}")
    if number >= 500:
        os.unlink(f"{sys.argv[1]}/{number - 500}")
        held.pop(number - 500).close()
        time.sleep(0.002)
"""
    project.start("python", "-c", churn, project.outside)
    wait_until(lambda: len(list(project.outside.iterdir())) >= 500, "the sockets are there")
    assert [project.gate("run", "--", "true").status for _ in range(5)] == [0] * 5
