"""pytest runs, and gate gets its results, wherever Python's tools have installed it."""

import shutil

import pytest
from harness import GATE, PYTHON, need_wheelhouse
from jail.toolchains.workstation import PYTHON_NAME, PYTHON_VERSION, real_tool

CLEAN_OR_NOT = pytest.mark.parametrize("flags", [(), ("--clean-env",)], ids=["default", "clean-env"])


def write_pyproject(project, rest=""):
    head = '[project]\nname = "demo"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["pytest"]\n'
    project.write("pyproject.toml", head + rest)


@CLEAN_OR_NOT
def test_pytest_in_the_user_site(station, flags):
    python = station.install_python("python")
    station.install_pytest(python, "--prefix", station.home / ".local")
    station.assert_pytest_runs("pytest", inside=station.home / ".local/lib", flags=flags)
    station.assert_hidden(station.plant_secret(".local/share/notes/today"))


def test_pytest_installed_by_pipx(station, project):
    station.install("pipx")
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": need_wheelhouse()}
    project.env |= {"UV_NO_INDEX": "1", "UV_OFFLINE": "1", "UV_FIND_LINKS": need_wheelhouse()}
    project.check("pipx", "install", "--python", PYTHON, "pytest")
    station.assert_pytest_runs("pytest", inside=station.home / ".local/share/pipx")
    assert "pytest" in station.output("pipx list --short")


@CLEAN_OR_NOT
def test_pytest_behind_a_pyenv_shim(station, project, flags):
    root = shutil.copytree(real_tool("pyenv"), station.home / ".pyenv", symlinks=True)
    station.install_pytest(station.install_python(f".pyenv/versions/{PYTHON_VERSION}"))
    station.add_to_path(root / "bin")
    station.add_to_path(root / "shims")
    project.check("pyenv", "rehash")
    project.env["PYENV_VERSION"] = PYTHON_VERSION
    station.assert_pytest_runs("pytest", inside=root, flags=flags)
    # Only the plugin beside the standard library can load here.
    station.assert_pytest_runs("python", "-I", "-m", "pytest", inside=root, flags=flags)


def test_environment_whose_python_is_hidden_and_not_on_the_path(station, project):
    python = station.install_python(".pythons/3")
    project.check(python, "-m", "venv", "--without-pip", ".venv")
    station.install_pytest(project.root / ".venv/bin/python")
    station.assert_pytest_runs("sh", "-c", ". .venv/bin/activate; pytest", inside=project.root)


def test_editable_install_from_a_hidden_folder(station, project):
    project.check(real_tool(f"bin/{PYTHON_NAME}"), "-m", "venv", "--without-pip", ".venv")
    project.write(station.home / ".sources/extra/extra.py", "print('imported')")
    project.write(f".venv/lib/{PYTHON_NAME}/site-packages/extra.pth", f"{station.home}/.sources/extra")
    assert "imported" in station.output(".venv/bin/python -c 'import extra'")
    station.assert_hidden(station.plant_secret(".sources/other/notes"))


@pytest.fixture
def synced(station, project):
    """A project that uv has synced, on a Python that uv manages, from an index in the user's settings."""
    station.install("uv", "uvx")
    machine = project.check("uname", "-m").strip()
    station.install_python(f".local/share/uv/python/cpython-{PYTHON_VERSION}-linux-{machine}-gnu")
    settings = f'no-index = true\nfind-links = ["{need_wheelhouse()}"]\n'
    project.write(station.home / ".config/uv/uv.toml", settings)
    write_pyproject(project, "[tool.uv]\nenvironments = [\"sys_platform == 'linux'\"]\n")
    project.check("uv", "sync", "--managed-python")
    assert (project.root / ".venv/bin/python").resolve().is_relative_to(station.home)
    return station


@CLEAN_OR_NOT
def test_uv_run_on_a_synced_project(synced, project, flags):
    lock = (project.root / "uv.lock").read_text()
    synced.assert_pytest_runs("uv", "run", "pytest", inside=project.root / ".venv", flags=flags)
    assert (project.root / "uv.lock").read_text() == lock


@pytest.mark.parametrize("chosen", [None, ".cache/missing", "../outside/missing"])
def test_uv_run_when_there_is_no_cache_yet(synced, project, chosen):
    shutil.rmtree(synced.home / ".cache")
    project.env["UV_CACHE_DIR"] = chosen and synced.home / chosen
    assert "pytest" in synced.output("uv run pytest --version")


def test_uv_has_its_warm_cache_and_not_its_logins(synced):
    script = 'ls "$(uv cache dir)"/archive-v*/*; uv venv --clear; uv sync; uv cache prune'
    assert "_pytest" in synced.output(script)
    synced.assert_hidden(synced.plant_secret(".local/share/uv/credentials/credentials.toml"))


def test_pytest_installed_as_a_uv_tool(synced, project):
    project.check("uv", "tool", "install", "pytest")
    tools = synced.home / ".local/share/uv/tools"
    synced.assert_pytest_runs("pytest", inside=tools)
    synced.assert_pytest_runs("uvx", "pytest", inside=tools)


@pytest.mark.parametrize(
    ("tool", "path"), [("conda", ".conda/envs/demo"), ("micromamba", ".local/share/mamba/envs/demo")]
)
def test_pytest_in_a_named_conda_environment(station, project, tool, path):
    station.install(tool)
    station.install_pytest(station.install_python(path))
    project.write(station.home / path / "conda-meta/history")
    station.assert_pytest_runs(tool, "run", "--name", "demo", "pytest", inside=station.home / path)
    channel = "channels:\n  - https://user:{}@conda.example.test/main\n"
    station.assert_hidden(station.plant_secret(".condarc", channel), station.plant_secret(".conda/aau_token"))


def test_poetry_finds_its_environment(station, project):
    station.install("poetry")
    write_pyproject(project, "[tool.poetry]\npackage-mode = false\n")
    station.add_to_path(station.install_python("python").parent)
    station.install_pytest(project.check("poetry", "run", "which", "python").strip())
    station.assert_pytest_runs("poetry", "run", "pytest", inside=station.home / ".cache/pypoetry")
    secret = station.plant_secret(".config/pypoetry/auth.toml")
    project.write("poetry.lock")
    station.assert_hidden(secret)


def test_hatch_finds_its_environment(station, project):
    station.install("hatch")
    write_pyproject(project, "[tool.hatch.envs.default]\ndetached = true\ninstaller = 'uv'\n")
    station.install_pytest(project.check("hatch", "run", "which", "python").strip())
    station.assert_pytest_runs("hatch", "run", "pytest", inside=station.home / ".local/share/hatch")


def test_pdm_finds_its_environment(station, project):
    station.install("pdm")
    write_pyproject(project)
    project.env["PDM_CHECK_UPDATE"] = "false"
    project.check("pdm", "venv", "create", "--with", "venv", "--name", "demo", PYTHON.resolve())
    station.install_pytest(project.check("pdm", "venv", "--python", "demo").strip())
    command = ["pdm", "run", "--venv", "demo", "pytest"]
    station.assert_pytest_runs(*command, inside=station.home / ".local/share/pdm")


def test_no_variable_is_set_for_a_tool_that_has_no_folder(station):
    station.install("uv", "cargo", "go", "pipx")
    names = {line.partition("=")[0] for line in station.output("env").splitlines()}
    assert not names & {"PYTHONUSERBASE", "UV_CACHE_DIR", "CARGO_HOME", "GOCACHE", "PIPX_HOME"}


def test_toolchains_survive_a_gate_inside_a_gate(synced, project):
    assert "pytest" in synced.output(f"{GATE} run -- uv run pytest --version")
