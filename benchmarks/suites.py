"""What gate costs for each test, and for each byte of output."""

import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import GATE, PYTEST, Bench, Done, expect, latest_result
from benchmarks.figures import Figure, absent, ratio
from hermetic_gate.record.log import HEAD_BYTES, TAIL_BYTES

_TESTS_A_FILE = 100
# With less of pytest's own work in each test, gate's share is easier to see.
_LEAN = ("--assert=plain", "--capture=no", *(f"-pno:{name}" for name in ("logging", "warnings", "tmpdir")))
_PEERS = ("pytest_socket", "pytest_timeout")


def empty_tests(bench: Bench) -> Iterator[Figure]:
    count = bench.size(3000)
    root = _suite(bench, count)
    bare, gated = bench.medians(
        21,
        lambda: bench.run(root, *PYTEST, says=f"{count} passed").seconds,
        lambda: _gated(bench, root, count).seconds,
    )
    yield ratio(f"{count:,} empty tests / bare pytest", gated, bare, ("at most", 1.15))

    work = "The same with pytest-socket and pytest-timeout / bare pytest"
    if not all(map(importlib.util.find_spec, _PEERS)):
        yield absent(work, "one of them")
        return
    flags = (*(f"-p{name}" for name in _PEERS), "--disable-socket", "--timeout=60")
    path = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    bare, guarded = bench.medians(
        3,
        lambda: bench.run(root, *PYTEST, says=f"{count} passed").seconds,
        lambda: bench.run(root, *PYTEST, *flags, says=f"{count} passed", environ=path).seconds,
        warm_up=False,
    )
    yield ratio(work, guarded, bare)


def many_tests(bench: Bench) -> Iterator[Figure]:
    few, many = bench.size(10_000), bench.size(100_000)
    small, large = (_gated(bench, _suite(bench, count), count, *_LEAN, weigh=True) for count in (few, many))
    work = f"Time a test at {many:,} tests / at {few:,}"
    yield ratio(work, large.seconds / many, small.seconds / few, ("at most", 1.2))
    yield Figure(f"gate's peak memory at {many:,} tests", large.peak_megabytes, "MB", ("under", 300))


def much_output(bench: Bench) -> Iterator[Figure]:
    root = bench.project()
    little, much = 100, bench.size(2000)  # megabytes; either fills the log

    def peak(megabytes: int) -> float:
        script = f"echo first; yes {'x' * 79} | head -c {megabytes}000000; echo last"
        done = bench.run(root, GATE, "run", "--", "sh", "-c", script, weigh=True, keeps_stdout=False)
        log = (root / ".gate/latest/output.log").read_bytes()
        expect(log.startswith(b"first\n") and log.endswith(b"last\n"), "the log lost one of its ends")
        expect(HEAD_BYTES < len(log) < HEAD_BYTES + TAIL_BYTES + 100, f"the log has {len(log):,} bytes")
        return done.peak_megabytes

    low, high = peak(little), peak(much)
    work = f"gate's peak memory with {much:,} MB of output / with {little} MB"
    yield Figure(work, high / low, "times", ("at most", 1.1), f"{high:.0f} MB / {low:.0f} MB")


def _suite(bench: Bench, count: int) -> Path:
    tests = "".join(f"def test_{number}(): pass\n" for number in range(_TESTS_A_FILE))
    files = {f"part_{n // 30}/test_{n}.py": tests for n in range(count // _TESTS_A_FILE)}
    return bench.repository(files | {"pytest.ini": "[pytest]\n", ".gitignore": "__pycache__/\n"})


def _gated(bench: Bench, root: Path, count: int, *flags: str, weigh: bool = False) -> Done:
    done = bench.run(root, GATE, "run", "--", *PYTEST, *flags, weigh=weigh)
    passed = sum(test["outcome"] == "passed" for test in latest_result(root)["tests"])
    expect(passed == count, f"gate recorded {passed} passes of {count}")
    return done
