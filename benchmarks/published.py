"""Test suites of published packages. They are fetched before the benchmarks lose the network, and kept in .venv."""

import shutil
import subprocess
import tarfile
import xml.etree.ElementTree as ElementTree
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import PYTHON, Bench, expect

_KEPT_IN = Path(PYTHON).parent.parent / "published-suites"
_RUNNER = ("pytest==8.3.5", "pytest-xdist==3.8.0")
# Ends what a bare run leaves behind. The shell stays, as the process that reaps.
_OWN_PROCESSES = (
    "unshare",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
    "sh",
    "-c",
    '"$@"; exit',
    "sh",
)


class Suite(NamedTuple):
    name: str
    version: str
    needs: str
    files: str  # patterns

    @property
    def folder(self) -> Path:
        return _KEPT_IN / f"{self.name}-{self.version}"


SUITES = (
    Suite("pebble", "5.1.1", "", "test/test_concurrent_* test/test_asynchronous_* test/test_thread_pool.py"),
    Suite(
        "pexpect",
        "4.9.0",
        "",
        "tests/test_ctrl_chars.py tests/test_de*.py tests/test_i*.py tests/test_r*.py tests/test_[tuw]*.py",
    ),
    Suite(
        "plumbum",
        "1.9.0",
        "psutil==7.0.0 pytest-cov==6.0.0 pytest-mock==3.14.0 pytest-timeout==2.3.1",
        "tests",
    ),
    Suite("watchdog", "6.0.0", "flaky==3.8.1 pytest-cov==6.0.0 pytest-timeout==2.3.1 PyYAML==6.0.2", "tests"),
)


class Ran(NamedTuple):
    seconds: float
    outcomes: dict[str, str]


def fetch(suite: Suite) -> None:
    folder, release = suite.folder, f"{suite.name}=={suite.version}"
    if (folder / "source").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    pip = (PYTHON, "-m", "pip", "-qq")
    for step in (
        (PYTHON, "-m", "venv", "--without-pip", f"{folder}/venv"),
        (*pip, "--python", f"{folder}/venv/bin/python", "install", release, *_RUNNER, *suite.needs.split()),
        (*pip, "download", "--no-deps", "--no-binary", suite.name, "--dest", f"{folder}/archive", release),
    ):
        subprocess.run(step, check=True)
    with tarfile.open(next((folder / "archive").iterdir())) as archive:
        archive.extractall(folder / "unpacked", filter="data")
    next((folder / "unpacked").iterdir()).rename(folder / "source")


class Copy:
    """A suite's source in a folder of its own, where a side keeps its bytecode and its durations."""

    def __init__(self, bench: Bench, suite: Suite) -> None:
        self._bench = bench
        self._root = shutil.copytree(suite.folder / "source", bench.project() / "source")
        found = (path for pattern in suite.files.split() for path in self._root.glob(pattern))
        self._files = sorted(str(path.relative_to(self._root)) for path in found)
        self._environ = {
            "PATH": f"{suite.folder}/venv/bin:/usr/bin:/bin",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "",
            "SHELL": "/bin/bash",
            "TERM": "xterm",
        }

    def run(self, *command: str) -> Ran:
        """`command` ends with pytest or its options. Some of the tests fail without a network."""
        report = self._root / "outcomes.xml"
        report.unlink(missing_ok=True)
        argv = (*_OWN_PROCESSES, *command, "-q", f"--junitxml={report.name}", *self._files)
        done = self._bench.run(self._root, *argv, status=None, environ=self._environ)
        expect(report.exists(), f"`{' '.join(command)}` ran no tests:\n{done.output[-2000:]}")
        cases = ElementTree.parse(report).iter("testcase")
        return Ran(
            done.seconds, {f"{case.get('classname')}::{case.get('name')}": _outcome(case) for case in cases}
        )


def _outcome(case: ElementTree.Element) -> str:
    return next((child.tag for child in case if child.tag in ("failure", "error", "skipped")), "passed")
