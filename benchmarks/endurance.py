"""Many runs give one verdict, and leave nothing behind."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.bench import GATE, PYTEST, Bench, expect
from benchmarks.figures import Figure
from benchmarks.processes import working_in

_AT_ONCE = 8
_SUITE = """\
import os, socket, subprocess, pytest

def test_keeps_a_file(tmp_path): (tmp_path / "file").write_text("text")
def test_reaps_its_child(): subprocess.run(["true"], check=True)
def test_leaves_a_stray(): subprocess.Popen(["sleep", "600"])

def test_has_the_port_to_itself():
    with socket.create_server(("127.0.0.1", 8000)):
        socket.create_connection(("127.0.0.1", 8000)).close()

def test_dials_out():
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("198.51.100.1", 80))
"""
_EXPECTED = {
    ("network", "test_it.py::test_dials_out", "198.51.100.1:80"),
    ("stray", "test_it.py::test_leaves_a_stray", "sleep 600"),
}


def endurance(bench: Bench) -> Iterator[Figure]:
    root = bench.repository(
        {"test_it.py": _SUITE, "pytest.ini": "[pytest]\n", ".gitignore": "__pycache__/\n"}
    )
    count, mounts = bench.size(300), _mounts()

    def verdict(_: int) -> str:
        results = bench.project()
        bench.run(root, GATE, "run", "--results", str(results), "--", *PYTEST, status=1, says="5 passed")
        result = json.loads((results / "result.json").read_bytes())
        named = {(each["category"], each["owner"], each["target"]) for each in result["findings"]}
        expect(named >= _EXPECTED, f"the findings are {named}")
        return repr((result["verdict"], result["counts"], sorted(named, key=repr)))

    verdicts = set(map(verdict, range(count)))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        verdicts.update(pool.map(verdict, range(_AT_ONCE)))
    yield Figure(
        f"Verdicts of {count} runs in a row and {_AT_ONCE} at once", len(verdicts), "", ("at most", 1)
    )
    left: dict[str, Sequence[object]] = {
        "Processes": working_in(root),
        "Mounts": sorted(_mounts() - mounts),
        "Descriptors": list(_descriptors_into(root, bench.tmp)),
        "Scratch folders": [path.name for path in (bench.tmp / f"gate-{os.getuid()}").iterdir()],
    }
    for kind, found in left.items():
        yield Figure(f"{kind} left", len(found), "", ("at most", 0), ", ".join(map(str, found[:3])))


def _mounts() -> set[str]:
    return set(Path("/proc/self/mountinfo").read_text().splitlines())


def _descriptors_into(*folders: Path) -> Iterator[str]:
    for pid in psutil.pids():
        try:
            targets = [link.readlink() for link in Path(f"/proc/{pid}/fd").iterdir() if link.is_symlink()]
        except OSError:  # it has ended, or is someone else's
            continue
        yield from (str(target) for target in targets if any(map(target.is_relative_to, folders)))
