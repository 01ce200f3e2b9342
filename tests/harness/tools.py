"""Where the programs that tests use are found."""

import os
import shutil
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
PYTHON = Path(sys.executable)
GATE = PYTHON.with_name("gate")
WHEELHOUSE = Path(sys.prefix, "wheelhouse")
TOOLCHAINS, RUNNERS = Path(sys.prefix, "toolchains"), Path(sys.prefix, "runners")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
PATH = f"{PYTHON.parent}{os.pathsep}{SYSTEM_PATH}"


def need(tool: str) -> Path:
    """Find a program on a project's PATH, or skip the test. With CI=true a skip fails the suite."""
    found = shutil.which(tool, path=PATH)
    if found is None:
        pytest.skip(f"{tool} is not installed")
    return Path(found)


def need_installed(path: Path) -> Path:
    """A file in TOOLCHAINS or RUNNERS, or else the test is skipped."""
    if not path.exists():
        pytest.skip(f"{path.name} is not installed: .ci/run does that")
    return path


def need_wheelhouse() -> Path:
    """The wheels of gate's dependencies and build backend, for installing with no network."""
    if not WHEELHOUSE.is_dir():
        pytest.skip("there is no wheelhouse: scripts/test makes it")
    return WHEELHOUSE
