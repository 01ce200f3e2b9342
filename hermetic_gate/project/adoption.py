"""Guess a project's test command and provisioning step, and write its first settings."""

import contextlib
import json
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.project.files import replace_file

_SETTINGS = """\
# What `gate run` and the pre-push hook run.
command = {command}
# What `gate setup` runs, outside the jail and with the network.
{setup}
{more}# The ignored paths that the tests of a commit may see. Without this line, they see all.
ignored = {ignored}
# The time limit of each test, in every runner.
test-timeout = "300s"
# The same on every machine. `gate shake` finds the tests that depend on such things.
conditions = {{ umask = "022", terminal = "80x24" }}
# allow-egress = ["tests/test_live.py::test_pull=api.example.com"]
# require = ["tool:git>=2.30"]
"""
# For each tool: the files that are signs of it, and its environments and build outputs.
_MADE_BY = (
    (
        ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements*.txt"),
        (".venv", "venv", "build", "*.egg-info", "src/*.egg-info"),
    ),
    (("test_*.py", "test*/**/test_*.py", "uv.lock", "poetry.lock", "pdm.lock"), (".venv", "venv")),
    (("setup.py", "meson.build"), ("**/*.so",)),
    (("tox.ini", "tox.toml"), (".tox",)),
    (("noxfile.py",), (".nox",)),
    (("pixi.toml", "pixi.lock"), (".pixi",)),
    (("go.mod",), ("vendor",)),
    (("Cargo.toml",), ("target",)),
    (("pom.xml",), ("**/target",)),
    (("build.gradle*",), (".gradle", "**/build")),
    (("package.json",), ("**/node_modules", "dist", "build")),
    (("yarn.lock",), (".yarn", ".pnp.*")),
    (("CMakeLists.txt", "meson.build", "Makefile"), ("build",)),
)


class Guess(NamedTuple):
    command: list[str]
    setup: list[str]
    junit_from: str = ""


def guess(root: Path) -> Guess:
    def has(*patterns: str) -> bool:
        return any(next(root.glob(pattern), None) for pattern in patterns)

    def text(name: str) -> str:
        return (root / name).read_text(errors="replace") if (root / name).is_file() else ""

    for lock, tool, install in (
        ("uv", "uv", "sync"),
        ("poetry", "poetry", "install"),
        ("pdm", "pdm", "install"),
    ):
        if has(f"{lock}.lock"):
            return Guess([tool, "run", "pytest"], [f"{tool} {install}"])
    if has(
        "pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "test_*.py", "test*/**/test_*.py"
    ):
        files = sorted(file.name for file in root.glob("requirements*.txt"))
        extra = re.search(
            r"^\[project.optional-dependencies\][^\0]*?^(tests?|testing|dev) *=", text("pyproject.toml"), re.M
        )
        is_package = has("setup.py") or "[project]" in text("pyproject.toml")
        targets = [f"-r {name}" for name in files] or [
            f"-e '.[{extra[1]}]'" if extra else "-e . pytest"
        ] * is_package
        return Guess(["pytest"], [f"python -m pip install {' '.join(targets)}"] if targets else [])
    if has("go.mod"):
        return Guess(["go", "test", "./..."], ["go mod download"])
    if has("Cargo.toml"):
        return Guess(["cargo", "test", "--offline"], ["cargo fetch"])
    if has("package.json"):
        tool = "pnpm" if has("pnpm-lock.yaml") else "yarn" if has("yarn.lock") else "npm"
        return Guess([tool, "test"], ["npm ci" if has("package-lock.json") else f"{tool} install"])
    if has("pom.xml"):
        return Guess(
            ["mvn", "--offline", "test"], ["mvn dependency:go-offline"], "**/surefire-reports/TEST-*.xml"
        )
    return Guess(["make", "test"] if re.search(r"^test\b.*:", text("Makefile"), re.M) else ["pytest"], [])


def guess_ignored(root: Path) -> list[str]:
    """Whether or not they exist yet. An environment that does exist is listed under whatever name it has."""
    paths: list[str] = []
    for signs, made in _MADE_BY:
        if any(next(root.glob(sign), None) for sign in signs):
            paths += made
    for sign in ("*/pyvenv.cfg", "*/conda-meta"):
        paths += sorted(file.parent.name for file in root.glob(sign))
    with contextlib.suppress(OSError):
        # Where a build writes the package's version.
        pyproject = (root / "pyproject.toml").read_text(errors="replace")
        paths += re.findall(r"""^(?:write_to|version[-_]file) *= *["'](\w[^"']*)""", pyproject, re.M)
    return list(dict.fromkeys(paths))


def write_settings(root: Path, found: Guess) -> Path:
    """At the end of pyproject.toml, whose own bytes stay as they are, or else in gate.toml."""
    setup = f"setup = {json.dumps(found.setup)}" if found.setup else '# setup = ["make deps"]'
    more = f"junit-from = {json.dumps([found.junit_from])}\n" if found.junit_from else ""
    ignored = json.dumps(guess_ignored(root), ensure_ascii=False)
    settings = _SETTINGS.format(command=json.dumps(found.command), setup=setup, more=more, ignored=ignored)
    with contextlib.suppress(FileNotFoundError, ValueError):  # such as a `tool` that is an inline table
        old = (root / "pyproject.toml").read_bytes()
        added = ("" if old.endswith(b"\n") else "\n") + f"\n[tool.gate]\n{settings}"
        new = old + added.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
        tomllib.loads(new.decode("utf-8-sig"))
        replace_file(root / "pyproject.toml", new)
        return root / "pyproject.toml"
    replace_file(root / "gate.toml", settings.encode())
    return root / "gate.toml"
