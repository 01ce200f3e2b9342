"""Per-test results arrive however pytest is started, although gate is not installed beside it."""

import pytest
from harness import WHEELHOUSE, as_user, need, need_wheelhouse
from harness.environments import make_environment, need_python39

SUITE = """
    def test_passes(): assert True
    def test_fails(): assert False
"""
OUTCOMES = {"test_it.py::test_passes": "passed", "test_it.py::test_fails": "failed"}


@pytest.fixture
def activated(project):
    """The variables of an environment that has pytest and no gate."""
    project.write("test_it.py", SUITE)
    return make_environment(project, project.outside / "env", "pytest")


@pytest.mark.parametrize("command", ["pytest", "python -m pytest", "python -I -m pytest"])
def test_the_plugin_loads(project, activated, command):
    run = project.gate("run", "--", *command.split(), env=activated)
    assert (run.status, run.outcomes) == (1, OUTCOMES)


@as_user
@pytest.mark.parametrize("flags", [["--clean-env"], ["--isolation", "none"]], ids=" ".join)
def test_the_plugin_loads_under_other_policies(project, activated, flags):
    assert project.gate("run", *flags, "--", "pytest", env=activated).outcomes == OUTCOMES


@as_user
def test_the_plugin_loads_when_autoloading_is_off(project, activated):
    run = project.gate("run", "--", "pytest", env=activated | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert run.outcomes == OUTCOMES


@pytest.mark.parametrize("pytest_command", ["pytest", ".venv/bin/pytest"])
def test_the_plugin_loads_under_make_with_a_python_path_of_its_own(project, activated, pytest_command):
    need("make")
    make_environment(project, project.root / ".venv", "pytest")
    project.write("src/library.py")
    project.write("conftest.py", "import library")
    project.write("Makefile", f"test:\n\tPYTHONPATH=src {pytest_command}\n")
    assert project.gate("run", "--", "make", "test", env=activated).outcomes == OUTCOMES


@as_user
def test_a_plugin_that_cannot_load_does_not_break_the_suite(project):
    project.write("test_it.py", "def test_it(): assert True")
    make_environment(project, project.outside / "unforeseen", "pytest")
    project.write("check", "#!/bin/sh\nPYTHONPATH=src ../outside/unforeseen/bin/pytest\n", executable=True)
    run = project.gate("run", "--", "./check")
    assert "1 passed" in run.stdout
    assert run.result["command_exit_code"] == 0


@as_user
def test_a_pytest_that_reports_nothing_is_unconfirmed(project):
    project.write("bin/pytest", "#!/bin/sh\nexit 0\n", executable=True)
    run = project.gate("run", "--", "bin/pytest")
    assert (run.status, run.result["verdict"]) == (3, "unconfirmed")


def test_the_plugin_loads_under_tox(project):
    need("tox")
    project.write("test_it.py", SUITE)
    project.write("tox.ini", "[testenv]\nskip_install = true\ndeps = pytest\ncommands = pytest\n")
    offline = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": need_wheelhouse(),
        "PIP_NO_COMPILE": "0",  # pip reads its negative options backwards
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    }
    assert project.gate("run", "--", "tox", "-e", "py", env=offline).outcomes == OUTCOMES


def test_each_test_is_reported_once_under_xdist(project):
    project.write(
        "test_it.py",
        """
        import pytest

        @pytest.mark.xdist_group("database")
        def test_grouped(): assert False

        @pytest.mark.parametrize("address", ["a@mock.test", "b"])
        def test_spread(address): assert True
        """,
    )
    run = project.gate("run", "--", "pytest", "-n", "2", "--dist", "loadgroup")
    assert sorted((test["id"], test["outcome"]) for test in run.result["tests"]) == [
        ("test_it.py::test_grouped", "failed"),
        ("test_it.py::test_spread[a@mock.test]", "passed"),
        ("test_it.py::test_spread[b]", "passed"),
    ]


def test_the_plugin_works_with_python_39_and_pytest_7(project):
    python = need_python39(project)
    need_wheelhouse()
    old = make_environment(
        project, project.outside / "old", "pytest", python=python, wheels=WHEELHOUSE / "oldest"
    )
    run = project.pytest(SUITE, env=old)
    assert "Python 3.9" in run.stdout
    assert "pytest-7.0" in run.stdout
    assert run.outcomes == OUTCOMES


@as_user
def test_both_runs_count_when_the_command_runs_pytest_twice(project, activated):
    run = project.shell("pytest -k fails; pytest -k passes", env=activated)
    assert (run.status, run.outcomes) == (1, OUTCOMES)


@as_user
def test_a_second_run_of_a_test_does_not_hide_its_failure(project):
    project.write("test_it.py", "import os\ndef test_it(): assert os.environ['MODE'] == 'good'")
    run = project.shell("MODE=bad pytest; MODE=good pytest")
    assert run.result["verdict"] != "passed"


@as_user
@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_pytest_that_a_test_starts_is_left_alone(project, workers):
    project.write(
        "test_it.py",
        """
        import pytest

        pytest_plugins = ["pytester"]

        @pytest.mark.parametrize("how", ["runpytest_subprocess", "runpytest_inprocess"])
        def test_outer(pytester, how):
            pytester.makepyfile("def test_inner(): assert False")
            getattr(pytester, how)().assert_outcomes(failed=1)
        """,
    )
    run = project.gate("run", "--", "pytest", "-n", workers)
    run.assert_tests_passed()
    assert (run.status, len(run.outcomes)) == (0, 2)


@as_user
def test_a_test_sees_the_callers_own_python_path_and_plugins(project, activated):
    project.write("src/own_plugin.py", "import pytest\n@pytest.fixture\ndef own(): return 1")
    run = project.pytest(
        """
        import os

        def test_it(own):
            assert (os.environ["PYTHONPATH"], os.environ["PYTEST_PLUGINS"]) == ("src", "own_plugin")
        """,
        env=activated | {"PYTHONPATH": "src", "PYTEST_PLUGINS": "own_plugin"},
    )
    run.assert_tests_passed()


@as_user
def test_a_suite_that_patches_the_world_is_still_reported(project):
    run = project.pytest("""
        import os
        import pytest

        @pytest.fixture(autouse=True)
        def nothing_works(monkeypatch):
            for name in ("socket.socket", "json.dumps", "time.monotonic", "time.time", "builtins.open"):
                monkeypatch.setattr(name, None)
            os.environ.clear()
            os.environ["PYTEST_CURRENT_TEST"] = ""
            os.chdir("/")

        def test_one(): assert True
        def test_two(): assert True
    """)
    assert run.outcomes == {"test_it.py::test_one": "passed", "test_it.py::test_two": "passed"}


@as_user
def test_a_suite_that_looks_for_leaked_sockets_finds_none_of_gates(project):
    source = "import psutil\ndef test_it(): assert psutil.Process().net_connections('all') == []"
    run = project.pytest(source, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert (run.status, run.outcomes) == (0, {"test_it.py::test_it": "passed"})


@as_user
def test_ids_are_relative_to_the_project_whatever_pytests_rootdir(project):
    project.write("part/pytest.ini", "[pytest]\n")
    project.write("part/test_it.py", "def test_it(): assert True")
    project.make_repository()
    assert project.shell("cd part && pytest").outcomes == {"part/test_it.py::test_it": "passed"}


@as_user
def test_the_plugin_is_inert_outside_gate(project):
    project.write("test_it.py", "def test_it(): assert True")
    assert "1 passed" in project.check("pytest", "-W", "error")
    assert not (project.root / ".gate").exists()
