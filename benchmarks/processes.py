"""How long gate takes to explain a hang, and to clear up after a test. Each figure is a whole run."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.bench import GATE, PYTEST, REPOSITORY, Bench, expect, latest_result
from benchmarks.figures import Figure

_CHAIN = """\
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
end = time.monotonic() + 50
while time.monotonic() < end and not os.fork():
    os.setsid()
os._exit(0)
"""


def kubectl(bench: Bench) -> Iterator[Figure]:
    root = bench.project()
    shutil.copytree(REPOSITORY / "examples/kubectl", root, dirs_exist_ok=True, ignore=lambda *_: [".gate"])
    seconds = bench.run(root, GATE, "run", status=1, says="sleep 600").seconds
    outcomes = sorted(test["outcome"] for test in latest_result(root)["tests"])
    expect(outcomes == ["passed", "timed-out"], f"the outcomes are {outcomes}")
    yield Figure("`examples/kubectl`, with its 2 s deadline", seconds, "s", ("at most", 5))


def strays(bench: Bench) -> Iterator[Figure]:
    count = bench.size(1000)
    seconds, named = _leave_behind(bench, f"for n in $(seq {count}); do sleep 9$n & done")
    expect(named == count, f"gate named {named} strays of {count}")
    yield Figure(f"A run that leaves {count:,} strays", seconds, "s", ("at most", 5))
    seconds, named = _leave_behind(bench, "python chain.py")
    expect(named, "gate did not name the chain")
    yield Figure("A run that leaves a chain that keeps forking", seconds, "s", ("at most", 5))


def working_in(root: Path) -> list[int]:
    """The processes, in a jail or not, whose current folder is this one."""
    return [process.pid for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == os.fspath(root)]


def _leave_behind(bench: Bench, script: str) -> tuple[float, int]:
    test = f"import os\ndef test_it(): assert os.system({script!r}) == 0\n"
    root = bench.project({"test_it.py": test, "chain.py": _CHAIN, "pytest.ini": "[pytest]\n"})
    seconds = bench.run(root, GATE, "run", "--", *PYTEST, status=1, says="1 passed").seconds
    expect(not working_in(root), "a process outlived the run")
    return seconds, sum(
        each["count"] for each in latest_result(root)["findings"] if each["category"] == "stray"
    )
