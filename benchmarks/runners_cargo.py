"""What gate costs a Rust suite, under `cargo test` and under nextest."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import GATE, Bench, expect, latest_result
from benchmarks.figures import Figure, absent, ratio

_HEAD = """fn work() {
    let mut sum = 1u64;
    for step in 0..6_000_000u64 { sum = std::hint::black_box(sum.wrapping_mul(31) ^ step) }
}
"""
_MANIFEST = '[package]\nname = "suite"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n'


def cargo_suite(bench: Bench) -> Iterator[Figure]:
    yield _measure(bench, "`cargo test`", "cargo", ("cargo", "test"))


def nextest_suite(bench: Bench) -> Iterator[Figure]:
    yield _measure(bench, "nextest", "cargo-nextest", ("cargo", "nextest", "run"))


def _measure(bench: Bench, runner: str, program: str, command: tuple[str, ...]) -> Figure:
    """Each test computes. The time of a run with one test is taken off both sides."""
    count = bench.size(600)
    work = f"{count:,} tests of {runner} / bare, start-up aside"
    if not shutil.which(program):
        return absent(work, program)
    tests = "".join(f"#[test] fn test_{n}() {{ work() }}\n" for n in range(count))
    source = f"#![cfg(test)]\n{_HEAD}#[test] fn one() {{ work() }}\n{tests}"
    root = bench.repository(
        {"Cargo.toml": _MANIFEST, "src/lib.rs": source, ".gitignore": "target\nCargo.lock"}
    )
    environ = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}

    def seconds(*gate: str) -> float:
        start = bench.run(root, *gate, *command, "one", says=" 1 passed", environ=environ).seconds
        whole = bench.run(root, *gate, *command, says=f" {count + 1} passed", environ=environ).seconds
        if gate:
            expect(len(latest_result(root)["tests"]) == count + 1, f"gate's count is not that of {runner}")
        return whole - start

    bare, gated = bench.medians(5, seconds, lambda: seconds(GATE, "run", "--"))
    return ratio(work, gated, bare, ("at most", 1.1))
