"""gate_home, gate_repo and gate_spawn, under gate and in plain pytest."""

import pytest
from harness import as_user, wait_until
from harness.environments import make_environment

SUITE = """
    import os, signal, subprocess, sys
    from pathlib import Path
    import pytest

    MARKER = os.environ["MARKER"]
    DAEMON = f"env -i setsid sh -c 'trap \\"\\" TERM; echo $$; sleep 600; :' {MARKER} &"
    seen = []

    def is_gone(pid): return not os.path.exists(f"/proc/{pid}")

    def test_home(gate_home):
        assert Path.home() == gate_home.path
        assert "GIT_DIR" not in os.environ
        subprocess.run(["git", "config", "--global", "user.name", "Changed"], check=True)
        assert "Changed" in (gate_home / ".gitconfig").read_text()

    def test_repo(gate_repo, gate_fake):
        gate_fake("git", ("only for the code under test", 1))
        remote = gate_repo.add_remote()
        commit = gate_repo.commit("First", {"a/b.txt": "text"})
        gate_repo.git("push", "origin", "main")
        assert remote.git("log", "--format=%H %an", "main") == f"{commit} gate"
        assert remote.git("config", "--local", "gc.auto") == "0"
        with pytest.raises(AssertionError, match="not a git command"):
            gate_repo.git("no-such-command")

    def test_run(gate_spawn):
        done = gate_spawn.run(["sh", "-c", "cat; head -c 300000 /dev/zero >&2; exit 3"], input="in")
        assert (done.returncode, done.stdout, len(done.stderr)) == (3, "in", 300000)
        with pytest.raises(FileNotFoundError):
            gate_spawn(["no-such-program"])

    def test_signal(gate_spawn):
        child = gate_spawn(["sh", "-c", "echo ready; exec sleep 600"])
        child.wait_for("ready")
        child.send_signal(signal.SIGTERM)
        assert child.wait().returncode == -signal.SIGTERM

    def test_bound(gate_spawn):
        child = gate_spawn(["sleep", "600"], timeout=0.2)
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait()
        assert is_gone(child.pid)

    @pytest.mark.xfail(strict=True, raises=ZeroDivisionError)
    def test_fails_with_a_daemon(gate_spawn):
        child = gate_spawn(["sh", "-c", DAEMON])
        assert child.wait().returncode == 0
        child.wait_for("\\n")
        seen.append(int(child.stdout))
        assert not is_gone(seen[0])
        1 / 0

    def test_the_daemon_is_gone(): assert is_gone(seen[0])
"""


def test_the_fixtures_work_in_plain_pytest(project):
    project.write(project.home / ".gitconfig", "[commit]\ngpgsign = true\n")
    project.write("test_it.py", SUITE)
    output = project.check("pytest", "-W", "error", env={"MARKER": project.marker, "GIT_DIR": "/nowhere"})
    assert "6 passed, 1 xfailed" in output
    assert (project.home / ".gitconfig").read_text() == "[commit]\ngpgsign = true\n"


def test_the_fixtures_work_under_a_gate_that_the_project_has_not_installed(project):
    activated = make_environment(project, project.outside / "env", "pytest")
    run = project.pytest(SUITE, env=activated | {"MARKER": project.marker})
    assert (run.status, len(run.outcomes), run.findings) == (0, 7, [])


@as_user
@pytest.mark.parametrize("number", [2, 9], ids=["cancelled", "killed"])
def test_a_child_ends_with_the_program_that_spawned_it(project, number):
    project.write(
        "program.py",
        """
        import os, time
        from hermetic_gate.testing import spawn

        with spawn(["sh", "-c", "setsid sh -c 'echo up; sleep 600; :' $MARKER & wait"]) as child:
            child.wait_for("up")
            print("spawned", flush=True)
            time.sleep(600)
        """,
    )
    process = project.start("python", "program.py", env={"MARKER": project.marker})
    process.wait_for("spawned")
    assert project.marked_processes()
    process.send_signal(number)
    process.wait()
    wait_until(lambda: not project.marked_processes(), "the daemon has gone")
