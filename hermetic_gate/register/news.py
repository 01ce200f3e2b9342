"""What a run adds to the register."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from hermetic_gate.model import selectors
from hermetic_gate.model.gaps import RUN
from hermetic_gate.model.masking import mask
from hermetic_gate.model.selectors import storable
from hermetic_gate.model.terms import Cause, Outcome
from hermetic_gate.model.verdict import Result
from hermetic_gate.register.entries import (
    FAILURE_CAUSES,
    FIXED,
    OPEN,
    QUARANTINED,
    Entry,
    Index,
    excerpt,
)

K = TypeVar("K")

FIRST_RECHECK = datetime.timedelta(days=14)

_LONGEST_ID = 1000
_FAILURE_CAUSES: dict[Outcome, Cause] = {"timed-out": "timed-out", "crashed": "crashed"}


class Sighting(NamedTuple):
    verification: str
    cause: Cause
    reason: str
    row: Mapping[str, str]  # its evidence


def evidence_row(result: Result, outcome: str, seconds: float, text: str) -> dict[str, str]:
    run, tree = result.run, result.ledger.tree
    row = {
        "machine": run.machine_class,
        "date": run.time[:10],
        "commit": (tree.commit or "")[:12],
        "outcome": outcome,
    }
    row |= {"seconds": f"{seconds:.3f}", "run": run.id, "excerpt": excerpt(mask(text[:2000]))}
    return {name: storable(value).strip() for name, value in row.items() if value}


def sightings(result: Result) -> Iterator[Sighting]:
    tests = {test.id: test for test in result.tests}
    unreached = [gap for gap in result.unconfirmed if gap.cause in ("not-run", "interrupted")]
    if unreached:
        count = sum(gap.id != RUN for gap in unreached)
        row = evidence_row(
            result, "not-run", result.ledger.seconds, f"{count} tests not run: {unreached[0].reason}"
        )
        yield Sighting(RUN, "not-run", unreached[0].reason, row)
    for gap in result.unconfirmed:
        test = tests.get(gap.id)
        if gap.cause not in ("not-run", "interrupted"):
            outcome, seconds = (test.outcome, test.seconds) if test else ("unconfirmed", 0.0)
            row = evidence_row(result, outcome, seconds, (test and test.deciding.message) or gap.reason)
            yield Sighting(gap.id, gap.cause, gap.reason, row)
    for test in result.failures:
        cause = _FAILURE_CAUSES.get(test.outcome, "failed")
        row = evidence_row(result, test.outcome, test.seconds, test.deciding.message)
        yield Sighting(test.id, cause, test.deciding.message, row)


def with_news(
    entries: Sequence[Entry], seen: Iterable[Sighting], results: Sequence[Result], today: datetime.date
) -> list[Entry]:
    """The entries in their order, then the new ones."""
    index, changed = Index(entries, results), {id(entry): entry for entry in entries}
    unknown: list[Sighting] = []
    for sighting in seen:
        if sighting.cause == QUARANTINED:
            known = list(filter(None, [index.quarantine(sighting.verification, sighting.row["machine"])]))
        else:
            known = index.covering(sighting.verification, sighting.cause, sighting.reason)
        if known:
            changed[id(known[0])] = _with_evidence(changed[id(known[0])], sighting, today)
        elif sighting.cause not in (QUARANTINED, "failed"):  # a plain failure is news only to its own entry
            unknown.append(sighting)
    return [*changed.values(), *_new_entries(unknown, entries, today)]


def is_of_one_reason(verification: str, cause: Cause) -> bool:
    """A file that is skipped whole has an id that also picks each of its tests, once they can be collected."""
    return cause == "status-unexplained" or (cause == "skipped" and "::" not in verification)


def _with_evidence(entry: Entry, sighting: Sighting, today: datetime.date) -> Entry:
    def kind(row: Mapping[str, str]) -> tuple[str, str]:
        return row.get("machine", "").lower(), row.get("outcome", "")

    is_on_record = any(row.get("run") == sighting.row["run"] for row in entry.evidence)
    if entry.disposition == FIXED and not is_on_record and sighting.row["outcome"] != "passed":
        entry = entry._replace(disposition=OPEN, recheck=today + FIRST_RECHECK)
    if kind(sighting.row) not in map(kind, entry.evidence):
        entry = entry._replace(evidence=(*entry.evidence, sighting.row))
    return entry


def _new_entries(seen: list[Sighting], entries: Sequence[Entry], today: datetime.date) -> Iterator[Entry]:
    taken = {entry.key for entry in entries}
    for verification, group in _share_out(seen):
        first, name = group[0], storable(verification).strip()
        # Or accepting it would also excuse what a later change breaks in the same file.
        is_shared = verification != first.verification and first.cause not in FAILURE_CAUSES
        is_second_reason = (name, first.cause, "") in taken
        same_reason = is_shared or is_second_reason or is_of_one_reason(verification, first.cause)
        entry = Entry(name, first.cause, excerpt(first.reason), same_reason, recheck=today + FIRST_RECHECK)
        for sighting in group:
            entry = _with_evidence(entry, sighting, today)
        if entry.key not in taken:
            taken.add(entry.key)
            yield entry


def _share_out(seen: list[Sighting]) -> Iterator[tuple[str, list[Sighting]]]:
    """Tests of a file that were not run for one reason share an entry, and so do a test's parameters."""

    def likeness(each: Sighting) -> tuple[str, Cause, str]:
        reason = "" if each.cause in FAILURE_CAUSES else excerpt(each.reason)
        return selectors.file_of(each.verification), each.cause, reason

    for (file, cause, _), alike in _grouped(seen, likeness).items():
        functions = _grouped(alike, lambda each: selectors.split_id(each.verification)[0])
        if len(functions) > 1 and cause not in FAILURE_CAUSES:
            yield file, alike
            continue
        for function, members in functions.items():
            ids = {each.verification for each in members}
            if len(ids) == 1 and len(members[0].verification) <= _LONGEST_ID:
                yield members[0].verification, members
            else:
                yield function if len(function) <= _LONGEST_ID else f"{function[:_LONGEST_ID]}*", members


def _grouped(seen: list[Sighting], by: Callable[[Sighting], K]) -> dict[K, list[Sighting]]:
    groups: dict[K, list[Sighting]] = {}
    for sighting in seen:
        groups.setdefault(by(sighting), []).append(sighting)
    return groups
