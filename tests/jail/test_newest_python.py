"""A suite on the newest Python, where a fork server starts the processes of a pool."""

from harness import as_user
from harness.environments import make_environment
from harness.lab import IPV4
from harness.tools import TOOLCHAINS, need_installed

SUITE = f"""
    import concurrent.futures, multiprocessing, socket, subprocess, time, pytest

    @pytest.fixture(scope="session")
    def pool():
        assert multiprocessing.get_start_method() == "forkserver"
        with concurrent.futures.ProcessPoolExecutor(1) as pool:
            pool.submit(abs, 0).result()
            yield pool

    def test_before(pool): assert pool.submit(abs, -1).result() == 1

    @pytest.mark.gate_timeout(1)
    def test_hangs(pool):
        child = multiprocessing.Process(target=time.sleep, args=(600,))
        child.start()
        child.join()

    def test_after(pool): assert pool.submit(abs, -2).result() == 2
    def test_its_own_child_was_killed():
        while len(multiprocessing.active_children()) > 1: time.sleep(0.01)
    def test_dials():
        with socket.socket() as sock: assert sock.connect_ex(("{IPV4}", 80))
"""


@as_user
def test_a_leak_is_named_and_a_timeout_spares_the_fork_server_of_a_wider_pool(project):
    python = need_installed(TOOLCHAINS / "newest-python/bin/python")
    newest = make_environment(project, project.outside / "newest", "pytest", python=python)
    run = project.pytest(SUITE, env=newest | {"PYTEST_ADDOPTS": "-W error"})
    assert list(run.outcomes.values()) == ["passed", "timed-out", "passed", "passed", "passed"]
    assert run.named() == {("network", "test_it.py::test_dials", f"{IPV4}:80")}
