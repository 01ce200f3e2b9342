"""Python environments other than the suite's own, built with no network."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.project import Project
from harness.tools import PYTHON, SYSTEM_PATH, need, need_wheelhouse


def make_environment(project: Project, folder: Path, *packages, python=PYTHON, wheels=None) -> dict[str, str]:
    """Make a virtual environment, and return the variables that activate it."""
    wheels = wheels or need_wheelhouse()
    uv = [need("uv"), "--quiet", "--no-cache", "--no-config", "--offline"]
    project.check(*uv, "venv", "--python", python, folder)
    if packages:
        project.check(*uv, "pip", "install", "--python", folder, "--no-index", "-f", wheels, *packages)
    return {"PATH": f"{folder}/bin:{SYSTEM_PATH}", "VIRTUAL_ENV": str(folder)}


def need_python39(project: Project) -> Path:
    """Find the oldest Python that the plugin supports, or skip the test."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [shutil.which("python3.9"), *pyenv.glob("versions/3.9*/bin/python"), shutil.which("pypy3")]
    question = "import sys; assert sys.version_info[:2] == (3, 9); print(sys.executable)"
    for candidate in filter(None, candidates):
        answer = subprocess.run([candidate, "-c", question], capture_output=True, text=True)
        if answer.returncode == 0:
            python = Path(answer.stdout.strip()).resolve()
            project.lab.reveal(python.parents[1])
            return python
    pytest.skip("Python 3.9 is not installed")
