"""The recipes of the manual, with Debian's Redis and PostgreSQL."""

import glob
import re
import shutil
import signal

import psutil
import pytest
from harness import REPOSITORY, as_user, need, wait_until

SUITE = """
    import os, signal, subprocess

    def ask(*command):
        return subprocess.check_output(command, text=True).strip()

    def test_redis():
        assert ask("redis-cli", "incr", "runs") == "1"

    def test_postgres():
        assert ask("psql", "-qAtc", "create table t as select 42 as n; select n from t") == "42"

    def test_waits():
        if "WAIT" in os.environ:
            open("waiting", "w").close()
            signal.pause()
"""


@pytest.fixture
def recipes(project):
    need("redis-server")
    if not glob.glob("/usr/lib/postgresql/*/bin/initdb"):
        pytest.skip("postgresql is not installed")
    blocks = re.findall(r"```toml\n(.*?)```", (REPOSITORY / "docs/services.md").read_text(), re.DOTALL)
    project.write("gate.toml", "\n".join(blocks))
    project.write("test_it.py", SUITE)


@as_user
def test_a_suite_runs_against_both_and_not_against_the_hosts(project, lab, recipes):
    hosts = [lab.serve("127.0.0.1", port) for port in (6379, 5432)]
    run = project.gate("run", "--kill-strays", "test", "--", "pytest")
    run.assert_tests_passed()
    assert (run.status, run.findings, [host.connections for host in hosts]) == (0, [], [0, 0])
    assert "ready to exit" in (run.folder / "service-redis.log").read_text()
    assert "database system is shut down" in (run.folder / "service-postgres.log").read_text()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@as_user
@pytest.mark.parametrize("isolation", ["namespaces", "tracer"])
def test_neither_survives_when_gate_is_killed(project, lab, recipes, isolation):
    lab.tmpfs("/dev/shm", "64m")
    gate = project.start_gate("run", "--isolation", isolation, "--", "pytest", env={"WAIT": 1})
    gate.wait_for(project.root / "waiting")
    assert "test_it.py F" not in gate.stdout and "test_it.py .F" not in gate.stdout
    family = psutil.Process(gate.pid).children(recursive=True)
    assert {"redis-server", "postgres"} <= {each.name() for each in filter(is_alive, family)}
    gate.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, family)), "no process of the run is left")
    if isolation == "tracer":  # which has no IPC namespace to take PostgreSQL's segment with it
        (lock,) = project.tmp.glob("gate-*/run-*/run/gate/home/pg/postmaster.pid")
        project.run("ipcrm", "-m", lock.read_text().splitlines()[6].split()[1])


@as_user
def test_the_example_passes(project):
    need("redis-server")
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(REPOSITORY / "examples/redis", project.root, ignore=ignored, dirs_exist_ok=True)
    run = project.gate("run")
    assert (run.status, list(run.outcomes.values())) == (0, ["passed", "passed"])
