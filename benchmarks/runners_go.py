"""What gate costs a Go suite."""

import shutil
from collections.abc import Iterator

from benchmarks.bench import GATE, Bench, expect, latest_result
from benchmarks.figures import Figure, absent, ratio

_PACKAGES = 4
_HEAD = """package part
import ("crypto/sha512"; "testing")
func work(t *testing.T) {
    t.Run("hashes", func(t *testing.T) {
        var sum [64]byte
        for i := 0; i < 100000; i++ { sum = sha512.Sum512(sum[:]) }
        t.Log(sum[0])
    })
}
"""


def go_suite(bench: Bench) -> Iterator[Figure]:
    """Each test computes in one subtest. The time of a run with one test a package is taken off both sides."""
    count = bench.size(1200)
    work = f"{count:,} Go tests / bare, start-up aside"
    if not shutil.which("go"):
        yield absent(work, "go")
        return
    tests = "".join(f"func Test{n}(t *testing.T) {{ work(t) }}\n" for n in range(count // _PACKAGES))
    files = {f"part{n}/it_test.go": _HEAD + tests for n in range(_PACKAGES)}
    root = bench.repository(files | {"go.mod": "module suite\ngo 1.19\n"})

    def seconds(*gate: str) -> float:
        command = (*gate, "go", "test", "-count=1", "./...")
        start = bench.run(root, *command, "-run=^Test0$", says="ok  \tsuite/part0").seconds
        whole = bench.run(root, *command, says="ok  \tsuite/part0").seconds
        if gate:
            expect(len(latest_result(root)["tests"]) == 2 * count, "gate's count is not that of go")
        return whole - start

    bare, gated = bench.medians(5, seconds, lambda: seconds(GATE, "run", "--"))
    yield ratio(work, gated, bare, ("at most", 1.1))
