"""Installs tools in a lab's home, the way their own installers lay them out."""

import os
import shutil
from pathlib import Path

from harness import Project, need, need_wheelhouse
from harness.tools import SYSTEM_PATH, TOOLCHAINS, need_installed

TOOLS = TOOLCHAINS
PYTHON_NAME = "python3.12"  # the one among the tools
PYTHON_VERSION = "3.12.0"  # only names folders
SECRET = "do-not-show-this"


def real_tool(name: str) -> Path:
    return need_installed(TOOLS / name)


class Workstation:
    def __init__(self, project: Project):
        self.project = project
        self.home = project.home
        # Without gate's own environment, so that no test can pass on the pytest in there.
        project.env["PATH"] = f"{self.home}/.local/bin:{SYSTEM_PATH}"

    def add_to_path(self, folder: Path) -> None:
        self.project.env["PATH"] = f"{folder}:{self.project.env['PATH']}"

    def link(self, path: str, target: Path | str) -> Path:
        link = self.home / path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
        return link

    def install(self, *names: str) -> None:
        for name in names:
            self.link(f".local/bin/{name}", need(name) if name in ("uv", "uvx") else real_tool(f"bin/{name}"))

    def install_python(self, path: str) -> Path:
        """A Python that takes `path` for its prefix. Its modules are links, which saves 200 MB a test."""
        prefix = self.home / path
        (prefix / "bin").mkdir(parents=True)
        shutil.copy(real_tool(f"bin/{PYTHON_NAME}"), prefix / "bin" / PYTHON_NAME)
        for alias in ("python", "python3"):
            self.link(f"{path}/bin/{alias}", PYTHON_NAME)
        (prefix / "lib" / PYTHON_NAME / "site-packages").mkdir(parents=True)
        for entry in (TOOLS / "lib" / PYTHON_NAME).iterdir():
            if entry.name not in ("site-packages", "__pycache__", "EXTERNALLY-MANAGED"):
                self.link(f"{path}/lib/{PYTHON_NAME}/{entry.name}", entry)
        return prefix / "bin/python"

    def install_pytest(self, python: Path, *flags) -> None:
        offline = ["--no-index", "--find-links", need_wheelhouse(), "--no-cache"]
        self.project.check(need("uv"), "pip", "install", "--python", python, *offline, *flags, "pytest")

    def plant_secret(self, path: str, template: str = 'token = "{}"\n') -> Path:
        return self.project.write(self.home / path, template.format(SECRET))

    def assert_pytest_runs(self, *command, inside: Path, flags=()) -> None:
        """The command runs a pytest that is installed under `inside`, and gate gets its results."""
        self.project.write(
            "test_it.py",
            f"""
            import os, pytest

            def test_it():
                assert os.path.realpath(pytest.__file__).startswith({str(inside)!r})
            """,
        )
        run = self.project.gate("run", *flags, "--", *command)
        assert (run.status, run.outcomes) == (0, {"test_it.py::test_it": "passed"})

    def output(self, script: str, *flags) -> str:
        """Run a script under gate. It must succeed and leave the home as it was."""
        before = self._snapshot()
        run = self.project.shell(f"set -e\n{script}", *flags)
        assert run.status == 0
        assert self._snapshot() == before
        return run.stdout

    def assert_hidden(self, *secrets: Path) -> None:
        script = f"cat {' '.join(map(str, secrets))} || true"
        assert self.project.check("sh", "-c", script).count(SECRET) == len(secrets)
        assert SECRET not in self.output(script)

    def _snapshot(self) -> dict[str, int]:
        paths = (f"{d}/{name}" for d, folders, files in os.walk(self.home) for name in folders + files)
        return {path: os.lstat(path).st_mtime_ns for path in paths}
