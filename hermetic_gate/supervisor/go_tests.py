"""Read `go test -json` from the command's output."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hermetic_gate.model import events

_CACHED = re.compile(r"ok\s+(\S+)\t\(cached\)")
_FRAMING = re.compile(r"\s*(=== (RUN|PAUSE|CONT|NAME)|--- (PASS|FAIL|SKIP))")
_PLACE = re.compile(r"^\S+\.go:\d+: ")
_OUTCOMES = {"pass": "passed", "bench": "passed", "fail": "failed", "skip": "skipped"}
_MOST_LINES = 200
_FROM_THE_CACHE = "go test answered from its cache, so it did not run in this jail; pass -count=1"


class _Package:
    def __init__(self) -> None:
        self.output: dict[str | None, list[str]] = {}
        self.endings: list[tuple[str, str, float]] = []
        self.running: dict[str, None] = {}
        self.verdict: str | None = None
        self.is_cached = False


class GoTests:
    def __init__(self) -> None:
        self._packages: dict[str, _Package] = {}
        self._cached_without_json: list[str] = []

    def feed(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            if line.startswith(b"{"):
                with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
                    self._take(json.loads(line))
            elif cached := _CACHED.match(line.decode(errors="replace")):
                self._cached_without_json.append(cached[1])

    @property
    def has_results(self) -> bool:
        return bool(self._packages)

    def gaps(self) -> list[events.Unconfirmed]:
        return [events.Unconfirmed(name, "cached", _FROM_THE_CACHE) for name in self._cached_without_json]

    def results(self, session: int, unfinished: str) -> Iterator[events.TestFinished]:
        """`unfinished` is the outcome of a test that began and never ended."""
        for name, package in self._packages.items():
            yield from _results(session, name, package, unfinished)

    def _take(self, record: dict[str, Any]) -> None:
        action, test = record["Action"], record.get("Test") and str(record["Test"])
        name = str(record.get("Package") or record["ImportPath"].split(" ")[0])
        package = self._packages.setdefault(name, _Package())
        if action in ("output", "build-output"):
            text = str(record["Output"])[:2000]
            package.is_cached |= not test and _CACHED.match(text) is not None
            if not _FRAMING.match(text):
                lines = package.output.setdefault(test, [])
                lines[_MOST_LINES:] = [text]
        elif action == "run" and test:
            package.running[test] = None
        elif action in _OUTCOMES and test:
            package.running.pop(test, None)
            package.endings.append((test, _OUTCOMES[action], float(record.get("Elapsed", 0))))
            if action == "pass":
                package.output.pop(test, None)
        elif action in _OUTCOMES:
            package.verdict = action


def _results(session: int, name: str, package: _Package, unfinished: str) -> Iterator[events.TestFinished]:
    def finished(test: str | None, outcome: str, seconds: float) -> events.TestFinished:
        lines = package.output.get(test, []) if outcome != "passed" else []
        message = _PLACE.sub("", lines[-1 if outcome == "skipped" else 0].strip()) if lines else ""
        test_id = f"{name}::{test}" if test else name
        if package.is_cached and outcome == "passed":
            return events.TestFinished(session, test_id, "not-run", 0.0, _FROM_THE_CACHE, cause="cached")
        return events.TestFinished(session, test_id, outcome, seconds, message, "".join(lines))

    yield from (finished(*ending) for ending in package.endings)
    for test in package.running:
        panic = "".join(package.output.get(test, []) + package.output.get(None, []))
        lost = "timed-out" if "panic: test timed out" in panic else unfinished
        # A benchmark has no end of its own.
        yield finished(test, "passed" if package.verdict == "pass" else lost, 0.0)
    if (
        package.verdict == "fail"
        and not package.running
        and all(each[1] != "failed" for each in package.endings)
    ):
        yield finished(None, "error", 0.0)
