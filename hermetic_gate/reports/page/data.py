"""A result as the page's data, which `run.js` reads.

What a run may have 100,000 of is a row of numbers, with its words in a table that holds each once.
"""

import shlex
from collections.abc import Iterator
from typing import Any

from hermetic_gate.model.events import Hang
from hermetic_gate.model.findings import TOLERATED, VIOLATION, Finding
from hermetic_gate.model.gaps import Gap
from hermetic_gate.model.outcomes import OUTCOMES, Attempt
from hermetic_gate.model.verdict import Result
from hermetic_gate.reports import advice
from hermetic_gate.reports.console import plain
from hermetic_gate.reports.next_steps import accept_gaps

_TICKS = 10_000  # in a second: the precision of the events
_LINE, _BLOCK = 1000, 20_000  # characters
_ALL_BLOCKS = 8_000_000
_LEFT_OUT = "Left out, to keep this page small. It is in events.jsonl."
_OUTCOMES = {outcome: number for number, outcome in enumerate(OUTCOMES)}


class _Texts:
    """Numbers each distinct text. Number 0 is the empty one."""

    def __init__(self) -> None:
        self.table = [""]
        self._lines = {"": 0}
        self._blocks = {"": 0}
        self._room = _ALL_BLOCKS

    def line(self, text: str) -> int:
        if text not in self._lines:
            self._lines[text] = len(self.table)
            self.table.append(_line(text))
        return self._lines[text]

    def block(self, text: str) -> int:
        if text not in self._blocks:
            if self._room <= 0:
                return self.line(_LEFT_OUT if len(text) > len(_LEFT_OUT) else text)
            self._blocks[text] = len(self.table)
            self.table.append(_block(text))
            self._room -= len(self.table[-1])
        return self._blocks[text]


def describe(result: Result) -> dict[str, Any]:
    ledger, texts = result.ledger, _Texts()
    numbers = {test.id: number for number, test in enumerate(result.tests)}
    return {
        "ticks": _TICKS,
        "seconds": ledger.seconds,
        "facts": [(name, _line(value)) for name, value in _facts(result) if value],
        "notes": [(label, _line(text), numbers.get(owner)) for label, text, owner in _notes(result)],
        "outcomes": OUTCOMES,
        "ids": [_line(test.id) for test in result.tests],
        "results": [_OUTCOMES[test.outcome] for test in result.tests],
        "messages": [texts.line(test.deciding.message.partition("\n")[0]) for test in result.tests],
        "failures": [numbers[test.id] for test in result.failures],
        "attempts": _attempts(result, numbers, texts),
        "findings": [_finding(finding, numbers) for finding in result.findings],
        "hangs": [_hang(hang, at, numbers) for hang, at in ledger.hangs],
        "gaps": [_gap(gap, numbers, texts) for gap in result.unconfirmed],
        # Only under .gate/runs is a run known by its id.
        "accept": accept_gaps(result, None if result.run.settings.get("results") else _line(result.run.id)),
        "processes": [
            (
                texts.line(seen.owner),
                numbers.get(seen.owner),
                seen.pid,
                texts.line(seen.command),
                round(max(at - seen.seconds, 0) * _TICKS),
                round(at * _TICKS),
            )
            for seen, at in ledger.processes
        ],
        "texts": texts.table,
    }


def _facts(result: Result) -> list[tuple[str, str]]:
    run, tree = result.run, result.ledger.tree
    return [
        ("Command", shlex.join(run.command)),
        ("Started", run.time),
        ("Commit", f"{tree.commit[:12]}{' with changes' if tree.dirty else ''}" if tree.commit else ""),
        ("Machine", run.machine_class),
        ("Exit status", str(result.exit_code)),
    ]


def _notes(result: Result) -> Iterator[tuple[str, str, str]]:
    """A label, a text and its owner."""
    ledger = result.ledger
    yield from (("warning", notice.text, "") for notice in ledger.notices if notice.warning)
    yield from (("hint", hint.text, hint.owner) for hint in ledger.hints)
    yield from (("note", notice.text, "") for notice in ledger.notices if not notice.warning)
    if dropped := ledger.dropped_packets:
        yield "note", f"{dropped:,} packets were dropped unread: they were denied, but are not named", ""


def _attempts(result: Result, numbers: dict[str, int], texts: _Texts) -> list[int]:
    """Eight numbers for each. A test that was still running lasts until the end of the run."""
    ledger = result.ledger
    unfinished = [
        (
            numbers[test_id],
            [Attempt("not-run", ledger.seconds - at, round=ledger.round, began=at, worker=worker)],
        )
        for session in ledger.sessions.values()
        for test_id, (at, worker) in session.running.items()
        if test_id in numbers
    ]
    rows: list[int] = []
    for group in (enumerate(test.attempts for test in result.tests), unfinished):
        for number, attempts in group:
            for attempt in attempts:
                rows += (
                    number,
                    _OUTCOMES[attempt.outcome],
                    -1 if attempt.began is None else round(attempt.began * _TICKS),
                    round(attempt.seconds * _TICKS),
                    texts.line(attempt.worker),
                    attempt.round,
                    texts.block(attempt.message) if attempt.message else 0,
                    texts.block(attempt.detail) if attempt.detail else 0,
                )
    return rows


def _finding(finding: Finding, numbers: dict[str, int]) -> dict[str, Any]:
    found = finding.found
    reason = f": {found.facts['reason']}" if "reason" in found.facts else ""
    fix, flag, setting = advice.remedy(found)
    # A rule that was cut would allow nothing.
    rules = [_line(flag), _line(setting)] if found.status == VIOLATION and len(setting) <= _LINE else []
    return {
        "category": _line(found.category),
        "status": _line(found.status),
        "at": finding.at,
        "test": numbers.get(found.owner or ""),
        "who": _line(advice.who(found)),
        "what": _line(advice.what(found) + reason),
        "command": _line(shlex.join(found.argv)),
        "fix": {VIOLATION: fix, TOLERATED: fix.partition(", or ")[0]}.get(found.status, ""),
        "rules": rules,
    }


def _hang(hang: Hang, at: float, numbers: dict[str, int]) -> dict[str, Any]:
    return {
        "at": at,
        "test": numbers.get(hang.owner),
        "who": _line(hang.owner),
        "phase": _line(hang.phase),
        "what": hang.message.partition(":")[0],
        "explanation": _block("\n".join(hang.explanation)),
        "tree": _block("\n".join(hang.tree)),
        "stacks": _block(hang.stacks),
    }


def _gap(gap: Gap, numbers: dict[str, int], texts: _Texts) -> tuple[int | None, ...]:
    test = numbers.get(gap.id)
    name = gap.id if test is None else ""
    words = (name, gap.cause, gap.reason, gap.kind, gap.after_denial, gap.disposition, gap.note, gap.recheck)
    return (test, int(gap.accepted), *(texts.line(word) if word else 0 for word in words))


def _line(text: str) -> str:
    return text if len(text) <= _LINE and text.isprintable() else plain(text, _LINE)


def _block(text: str) -> str:
    if (excess := len(text) - _BLOCK) > 0:
        text = f"{text[: _BLOCK // 2]}\n… {excess:,} characters are left out …\n{text[-_BLOCK // 2 :]}"
    return "\n".join(line if line.isprintable() else plain(line, _BLOCK) for line in text.split("\n"))
