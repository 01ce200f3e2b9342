"""What `--jobs` costs on suites that are made for the purpose. `real_suites` has what it gains."""

import functools
import os
import subprocess
from collections.abc import Iterator

import psutil

from benchmarks.bench import GATE, PYTEST, Bench, Broken, expect, latest_result
from benchmarks.figures import Figure, ratio, spell

_XDIST = ("-p", "xdist.plugin")
_COLLIDES = """\
import os, socket, time

def test_it():
    with socket.create_server(("127.0.0.1", 8123)):
        paths = "/tmp/gate-benchmark-fixed", os.path.expanduser("~/fixed")
        for path in paths:
            open(path, "x").close()
        time.sleep(0.3)
        for path in paths:
            os.remove(path)
"""
_COMPUTES = "".join(f"def test_{n}(): sum(n * n for n in range(2_000_000))\n" for n in range(10))


def collisions(bench: Bench) -> Iterator[Figure]:
    root = bench.project({f"test_{number}.py": _COLLIDES for number in range(8)})
    count, passed = bench.size(50), 0
    for _ in range(count):
        try:
            bench.run(root, GATE, "run", "--jobs", "4", "--", *PYTEST, says="8 passed")
            passed += 1
        except Broken:
            continue
    # In one jail, for its /tmp.
    bench.run(root, GATE, "run", "--", *PYTEST, *_XDIST, "-n", "4", status=1, says="already in use")
    work = f"Passes in {count} runs of a suite with a fixed port and paths, which `-n 4` fails"
    yield Figure(work, passed, "", ("at least", count))


def computing(bench: Bench) -> Iterator[Figure]:
    files = max(2, bench.size(20))
    root = bench.project({f"test_{number}.py": _COMPUTES for number in range(files)})
    says = f"{files * 10} passed"
    xdist, gated = bench.medians(
        9,
        lambda: bench.run(root, *PYTEST, *_XDIST, "-n", "auto", says=says).seconds,
        lambda: bench.run(root, GATE, "run", "--jobs", "auto", "--", *PYTEST, says=says).seconds,
    )
    yield ratio("A suite that computes: `--jobs auto` / `pytest -n auto`", gated, xdist, ("at most", 1.1))


def further_jails(bench: Bench) -> Iterator[Figure]:
    """The command starts no pytest, so the jails are all that is measured."""
    root, counts = bench.project(), (1, 2, 4, 8)

    def seconds(count: int) -> float:
        return bench.run(root, GATE, "run", "--jobs", str(count), "--", "true").seconds

    times = bench.medians(9, *(functools.partial(seconds, count) for count in counts))
    weights = [_megabytes(bench, count) for count in counts]
    for count, taken, weight in list(zip(counts, times, weights, strict=True))[1:]:
        measured = f"{spell(taken)} - {spell(times[0])}"
        yield Figure(
            f"Time a jail, with {count} jobs", (taken - times[0]) * 1000 / count, "ms", None, measured
        )
        measured = f"{weight:.0f} MB - {weights[0]:.0f} MB"
        yield Figure(f"Memory a jail, with {count} jobs", (weight - weights[0]) / count, "MB", None, measured)


def _megabytes(bench: Bench, count: int) -> float:
    """Of all gate's processes while the command waits, with shared pages counted once."""
    root = bench.project()
    os.mkfifo(root / "door")
    argv = (GATE, "run", "--jobs", str(count), "--", "cat", "door")
    with (
        psutil.Popen(argv, cwd=root, env=bench.environ, stderr=subprocess.DEVNULL) as gate,
        open(root / "door", "w"),
    ):
        weight = sum(each.memory_full_info().pss for each in (gate, *gate.children(recursive=True)))
    expect(latest_result(root)["verdict"] == "passed", "the run that was weighed did not pass")
    return float(weight) / 1e6
