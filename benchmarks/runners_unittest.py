"""What gate costs a unittest suite."""

from collections.abc import Iterator

from benchmarks.bench import GATE, PYTHON, Bench, expect, latest_result
from benchmarks.figures import Figure, ratio

_TESTS_A_FILE = 100


def unittest_suite(bench: Bench) -> Iterator[Figure]:
    """Each test computes for about 3 ms. The time of a run with one test is taken off both sides."""
    count = bench.size(4000)
    methods = "".join(f"    def test_{n}(self): sum(range(200_000))\n" for n in range(_TESTS_A_FILE))
    source = f"import unittest\nclass Tests(unittest.TestCase):\n{methods}"
    files = {f"test_{n}.py": source for n in range(count // _TESTS_A_FILE)}
    root = bench.repository(files | {".gitignore": "__pycache__/\n"})

    def seconds(*gate: str) -> float:
        command = (*gate, PYTHON, "-m", "unittest")
        start = bench.run(root, *command, "test_0.Tests.test_0", says="Ran 1 test").seconds
        whole = bench.run(root, *command, says=f"Ran {count} tests").seconds
        if gate:
            expect(len(latest_result(root)["tests"]) == count, "gate's count is not unittest's")
        return whole - start

    bare, gated = bench.medians(5, seconds, lambda: seconds(GATE, "run", "--"))
    yield ratio(f"{count:,} unittest tests / bare, start-up aside", gated, bare, ("at most", 1.1))
