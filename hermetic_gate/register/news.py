"""What a run adds to the register."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hermetic_gate.model import selectors
from hermetic_gate.model.gaps import RUN
from hermetic_gate.model.masking import mask
from hermetic_gate.model.verdict import Result
from hermetic_gate.register.entries import (
    FAILURE_CAUSES,
    FIXED,
    OPEN,
    QUARANTINED,
    Entry,
    Index,
    excerpt,
    storable,
)

FIRST_RECHECK = datetime.timedelta(days=14)

_LONGEST_ID = 1000


class Sighting(NamedTuple):
    verification: str
    cause: str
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
        cause = test.outcome if test.outcome in ("timed-out", "crashed") else "failed"
        row = evidence_row(result, test.outcome, test.seconds, test.deciding.message)
        yield Sighting(test.id, cause, test.deciding.message, row)


def with_news(
    entries: Sequence[Entry], seen: Iterable[Sighting], tests: Iterable[str], today: datetime.date
) -> list[Entry]:
    """The entries in their order, then the new ones. `tests` are all those of the run."""
    index, changed = Index(entries), {id(entry): entry for entry in entries}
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
    taken = {entry.key for entry in entries}
    return [*changed.values(), *_new_entries(unknown, taken, tests, today)]


def _with_evidence(entry: Entry, sighting: Sighting, today: datetime.date) -> Entry:
    def kind(row: Mapping[str, str]) -> tuple[str, str]:
        return row.get("machine", "").lower(), row.get("outcome", "")

    is_on_record = any(row.get("run") == sighting.row["run"] for row in entry.evidence)
    if entry.disposition == FIXED and not is_on_record and sighting.row["outcome"] != "passed":
        entry = entry._replace(disposition=OPEN, recheck=today + FIRST_RECHECK)
    if kind(sighting.row) not in map(kind, entry.evidence):
        entry = entry._replace(evidence=(*entry.evidence, sighting.row))
    return entry


def _new_entries(
    seen: list[Sighting], taken: set[tuple[str, str]], tests: Iterable[str], today: datetime.date
) -> Iterator[Entry]:
    for verification, group in _share_out(seen, taken, tests) if seen else ():
        first, reasons = group[0], {excerpt(each.reason) for each in group}
        # Or accepting it would also excuse what a later change breaks in the same file.
        same_reason = (
            verification != first.verification and len(reasons) == 1 and first.cause not in FAILURE_CAUSES
        )
        entry = Entry(storable(verification).strip(), first.cause, excerpt(first.reason), same_reason)
        entry = entry._replace(recheck=today + FIRST_RECHECK)
        for sighting in group:
            entry = _with_evidence(entry, sighting, today)
        if entry.key not in taken:
            taken.add(entry.key)
            yield entry


def _share_out(
    seen: list[Sighting], taken: set[tuple[str, str]], tests: Iterable[str]
) -> Iterator[tuple[str, list[Sighting]]]:
    """Tests of a file that were not run for one reason share an entry, and so do a test's parameters."""
    in_file: dict[str, set[str]] = {}
    for test_id in tests:
        in_file.setdefault(selectors.file_of(test_id), set()).add(test_id)
    for (file, cause), group in _grouped(seen, lambda each: selectors.file_of(each.verification)).items():
        is_whole_file = {each.verification for each in group} == in_file.get(file)
        shared = (
            group
            if is_whole_file
            else max(_grouped(group, lambda each: excerpt(each.reason)).values(), key=len)
        )
        if (
            cause not in FAILURE_CAUSES
            and (file, cause) not in taken
            and len(_grouped(shared, _function)) > 1
        ):
            yield file, shared
            done = set(map(id, shared))
            group = [each for each in group if id(each) not in done]
        for (function, _), members in _grouped(group, _function).items():
            singles = _grouped(members, lambda each: each.verification)
            is_unwieldy = any(len(each.verification) > _LONGEST_ID for each in members)
            if (len(singles) > 1 or is_unwieldy) and (function, cause) not in taken:
                yield function if len(function) <= _LONGEST_ID else f"{function[:_LONGEST_ID]}*", members
            else:
                yield from ((name, each) for (name, _), each in singles.items())


def _function(sighting: Sighting) -> str:
    return selectors.split_id(sighting.verification)[0]


def _grouped(seen: list[Sighting], by: Callable[[Sighting], str]) -> dict[tuple[str, str], list[Sighting]]:
    groups: dict[tuple[str, str], list[Sighting]] = {}
    for sighting in seen:
        groups.setdefault((by(sighting), sighting.cause), []).append(sighting)
    return groups
