"""Bring results into the register."""

import datetime
from collections.abc import Sequence
from pathlib import Path

from hermetic_gate.model.verdict import Result
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.history import disagreements
from hermetic_gate.register.observations import observations, with_observations
from hermetic_gate.register.store import NAME, change_register


def record(root: Path, results: Sequence[Result], known: Sequence[Entry] | None = None) -> list[Entry]:
    """Returns the entries that are new or changed. If `known` has no news, the file is not even opened."""
    seen = [each for result in results for each in (*observations(result), *disagreements(root, result))]
    today = datetime.date.today()
    if known is not None and with_observations(known, seen, results, today) == list(known):
        return []
    return change_register(root, lambda entries: with_observations(entries, seen, results, today))


def describe(changed: Sequence[Entry]) -> str:
    named = ", ".join(f"{entry.verification[:120]} ({entry.cause})" for entry in changed[:2])
    return f"{NAME} has news: {named}" + (f" and {len(changed) - 2} more" if changed[2:] else "")
