"""gate works when it is installed the way users install it, far from this checkout."""

import shutil

import pytest
from harness import PYTHON, REPOSITORY, as_user, need_wheelhouse
from harness.environments import make_environment

SUITE = """
    import importlib.util, os

    def test_it():
        assert os.environ["HOME"] == "/run/gate/home"
        assert importlib.util.find_spec("pyroute2") is None  # gate's dependencies stay its own
"""


def pip(project, *arguments):
    offline = {"PIP_CONFIG_FILE": "/dev/null", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": need_wheelhouse()}
    project.check(PYTHON, "-m", "pip", "--disable-pip-version-check", *arguments, env=offline)


def wheel(project, source):
    pip(project, "wheel", "--no-deps", "--wheel-dir", project.outside, source)
    (built,) = project.outside.glob("*.whl")
    return built


def git_url(project, source):
    project.make_repository(source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_gate_judges_a_project_in_another_environment(project, package):
    source = project.outside / "source"
    no_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "hermetic_gate", source / "hermetic_gate", ignore=no_caches)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    tool = project.home / ".local/share/tools/gate"  # hidden from the jail, as under pipx
    make_environment(project, tool)
    pip(project, "--python", tool, "install", "--no-compile", package(project, source))
    shutil.rmtree(source)

    project.write("test_it.py", SUITE)
    activated = make_environment(project, project.root / ".venv", "pytest")
    run = project.run(tool / "bin/gate", "run", "--", "pytest", env=activated)
    assert (run.status, run.outcomes) == (0, {"test_it.py::test_it": "passed"})
    assert "ok      ping" in project.check(tool / "bin/gate", "doctor")  # which runs that Python in a jail


@as_user
def test_gate_runs_as_a_module(project):
    run = project.run(PYTHON, "-m", "hermetic_gate", "run", "--", "echo", "ran")
    assert (run.status, run.stdout) == (0, "ran\n")


def test_the_first_example_passes(project):
    leftovers = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(REPOSITORY / "examples/hello", project.root, ignore=leftovers, dirs_exist_ok=True)
    run = project.gate("run")
    run.assert_tests_passed()
    assert run.status == 0
