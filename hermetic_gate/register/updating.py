"""Bring results into the register."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

from hermetic_gate.model.verdict import Result
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.history import disagreements
from hermetic_gate.register.observations import Observation, observations, with_observations
from hermetic_gate.register.store import RegisterFile, change_register


class Recorded(NamedTuple):
    changed: list[Entry]  # or new
    remarks: list[str]  # on the tests that fared otherwise in an earlier run


def record(
    register: RegisterFile, results: Sequence[Result], known: Sequence[Entry] | None = None
) -> Recorded:
    """If `known` has no news, the file is not even opened."""
    seen: list[Observation] = []
    remarks = []
    for result in results:
        seen += observations(result)
        for disagreement in disagreements(register.root, result):
            seen += disagreement.observations
            remarks.append(disagreement.remark)
    today = datetime.date.today()
    if known is not None and with_observations(known, seen, results, today) == list(known):
        return Recorded([], remarks)
    return Recorded(
        change_register(register, lambda entries: with_observations(entries, seen, results, today)), remarks
    )


def describe(register: RegisterFile, changed: Sequence[Entry]) -> str:
    named = ", ".join(f"{entry.verification[:120]} ({entry.cause})" for entry in changed[:2])
    return f"{register.path.name} has news: {named}" + (
        f" and {len(changed) - 2} more" if changed[2:] else ""
    )
