"""Bring results into the register."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

from hermetic_gate.model.gaps import RUN
from hermetic_gate.model.verdict import Result
from hermetic_gate.register.completeness import is_slip, is_whole
from hermetic_gate.register.entries import FAILURE_CAUSES, FIXED, Entry
from hermetic_gate.register.history import disagreements
from hermetic_gate.register.observations import (
    Observation,
    is_of_a_guarantee,
    observations,
    with_observations,
)
from hermetic_gate.register.store import RegisterFile, change_register


class Recorded(NamedTuple):
    changed: list[Entry]  # or new
    remarks: list[str]  # on the tests that fared otherwise in an earlier run


def record(
    register: RegisterFile,
    results: Sequence[Result],
    known: Sequence[Entry] | None = None,
    is_asked_for: bool = False,
) -> Recorded:
    """If `known` has no news, the file is not even opened.

    Unless the user has asked for it, a slip, a missing guarantee and a gap that is excused are no news.
    """
    seen: list[Observation] = []
    remarks = []
    for result in results:
        found = disagreements(register.root, result)
        remarks += [each.remark for each in found]
        if is_asked_for or not is_slip(result):
            seen += (each for each in observations(result) if is_asked_for or not is_of_a_guarantee(each))
            seen += (observation for each in found for observation in each.observations)
    today = datetime.date.today()
    quiet_on = None if is_asked_for else results[0].run.machine_class

    def with_news(entries: Sequence[Entry]) -> list[Entry]:
        return with_observations(entries, seen, results, today, quiet_on)

    def is_cleared(entry: Entry) -> bool:
        return _is_of_a_run(entry) and entry.disposition != FIXED and any(map(is_whole, results))

    if known is not None and with_news(known) == list(known) and not any(map(is_cleared, known)):
        return Recorded([], remarks)
    return Recorded(change_register(register, with_news, is_cleared), remarks)


def _is_of_a_run(entry: Entry) -> bool:
    """gate 0.1 wrote these. With the cause of a test, `run` is somebody's selector."""
    return entry.verification == RUN and entry.cause not in (*FAILURE_CAUSES, "skipped")


def describe(register: RegisterFile, changed: Sequence[Entry]) -> str:
    news = [entry for entry in changed if not _is_of_a_run(entry)]
    if not news:
        return f"{register.path.name} was updated: this run reached all its tests, which clears the entries for `run`"
    named = ", ".join(f"{entry.verification[:120]} ({entry.cause})" for entry in news[:2])
    return f"{register.path.name} was updated: {named}" + (f" and {len(news) - 2} more" if news[2:] else "")
