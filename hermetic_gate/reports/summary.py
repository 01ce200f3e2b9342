"""The summary that ends a run. It fits one screen, unless everything is asked for."""

import os
from collections.abc import Sequence
from pathlib import Path

from hermetic_gate.model.outcomes import FAILING
from hermetic_gate.model.verdict import Gap, Result
from hermetic_gate.reports.console import paint, plain

_COLOURS = {"passed": "green", "unconfirmed": "yellow", "failed": "red", "refused": "red"}
_MOST = 6  # items of one section

Item = Sequence[str]  # its lines


def headline(result: Result) -> list[str]:
    parts = [f"{count} {outcome}" for outcome, count in result.counts.items() if count]
    if open_gaps := sum(not gap.accepted for gap in result.unconfirmed):
        parts.append(f"{open_gaps} unconfirmed")
    return [*parts, f"{result.ledger.seconds:.1f} s"]


def summarise(result: Result, folder: Path | None, colour: bool, everything: bool = False) -> str:
    def section(label: str, tint: str, items: Sequence[Item]) -> list[str]:
        shown = items if everything or len(items) <= _MOST else items[: _MOST - 1]
        lines = [plain(line, 4000 if everything else 400) for item in shown for line in item]
        if len(shown) < len(items):
            lines.append(f"… and {len(items) - len(shown)} more: gate report --all")
        margins = [paint(label, tint, colour) + "  ", *[" " * (len(label) + 2)] * len(lines)]
        return [margin + line for margin, line in zip(margins, lines, strict=False)]

    verdict = paint(result.verdict, _COLOURS[result.verdict], colour)
    refused = result.ledger.refused
    blocks = [
        [" · ".join((f"gate: {verdict}", *headline(result)))],
        section("refused", "red", [[refused.cause, *refused.remedy.splitlines()]] if refused else []),
        section("failed", "red", [[problem] for problem in result.problems] + _failures(result)),
        section("unconfirmed", "yellow", _gaps(result.unconfirmed)),
        section("note", "dim", [notice.splitlines() for notice in _notices(result)]),
        [f"Results: {plain(_spell(folder))}"] if folder else [],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _failures(result: Result) -> list[Item]:
    items: list[Item] = []
    for test in result.tests:
        if test.outcome in FAILING:
            how = "" if test.outcome == "failed" else f" ({test.outcome})"
            message = test.deciding.message.partition("\n")[0]
            items.append([f"{plain(test.id, 200)}{how}{': ' if message else ''}{plain(message, 160)}"])
    return items


def _gaps(gaps: list[Gap]) -> list[Item]:
    groups: dict[tuple[str, str], list[Gap]] = {}
    for gap in gaps:
        if not gap.accepted:
            groups.setdefault((gap.cause, gap.reason), []).append(gap)
    ordered = sorted(groups.values(), key=len, reverse=True)
    width = len(str(len(ordered[0]))) if ordered else 0
    return [[f"{len(group):{width}} {group[0].cause}: {_what(group)}"] for group in ordered]


def _what(group: list[Gap]) -> str:
    reason = group[0].reason or "no reason was given"
    return reason if len(group) > 1 or group[0].id == "run" else f"{plain(group[0].id, 200)} ({reason})"


def _notices(result: Result) -> list[str]:
    notices = list(result.ledger.notices)
    if (
        result.command_exit_code is not None
        and not result.ledger.sessions
        and not result.ledger.plugin_missed
    ):
        notices.append("the command gave no per-test results, so its exit status is the one verification")
    return notices


def _spell(folder: Path) -> str:
    relative = os.path.relpath(folder)
    return str(folder) if relative.startswith("../../") else relative
