"""What gate costs a bats suite."""

import shutil
from collections.abc import Iterator

from benchmarks.bench import GATE, Bench, expect, latest_result
from benchmarks.figures import Figure, absent, ratio

_TESTS_A_FILE = 20


def bats_suite(bench: Bench) -> Iterator[Figure]:
    """Each test runs one program. The time of a run with one test is taken off both sides."""
    count = bench.size(600)
    work = f"{count:,} bats tests / bare, start-up aside"
    if not shutil.which("bats"):
        yield absent(work, "bats")
        return
    tests = [f'@test "number {n}" {{\n  run ls\n  [ "$status" = 0 ]\n}}\n' for n in range(_TESTS_A_FILE)]
    files = {f"tests/{n}.bats": "".join(tests) for n in range(count // _TESTS_A_FILE)}
    root = bench.repository(files | {"one.bats": tests[0]})

    def seconds(*gate: str) -> float:
        start = bench.run(root, *gate, "bats", "one.bats", says="ok 1 ").seconds
        whole = bench.run(root, *gate, "bats", "tests", says=f"ok {count} ").seconds
        if gate:
            expect(len(latest_result(root)["tests"]) == count, "gate's count is not that of bats")
        return whole - start

    bare, gated = bench.medians(5, seconds, lambda: seconds(GATE, "run", "--"))
    yield ratio(work, gated, bare, ("at most", 1.1))
