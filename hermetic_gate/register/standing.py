"""What the register says about a run's gaps. It goes into the events, so a report never needs the file."""

import datetime
from collections.abc import Iterator, Sequence

from hermetic_gate.model import events
from hermetic_gate.model.verdict import Result
from hermetic_gate.register.entries import ACCEPTED, NOT_APPLICABLE, OPEN, QUARANTINED, Entry, Index


def standing(entries: Sequence[Entry], result: Result, today: datetime.date) -> Iterator[events.Event]:
    index, machine = Index(entries), result.run.machine_class

    def disposed(verification: str, cause: str, entry: Entry, disposition: str) -> events.Disposed:
        recheck = entry.recheck.isoformat() if entry.recheck else None
        return events.Disposed(verification, cause, disposition, entry.note, recheck)

    if any(entry.disposition == QUARANTINED for entry in entries):
        for test in result.tests:
            if entry := index.quarantine(test.id, machine):
                yield disposed(test.id, QUARANTINED, entry, QUARANTINED)
    for gap in result.unconfirmed if entries else ():
        covering = index.covering(gap.id, gap.cause, gap.reason)
        holding = [each for each in covering if each.disposition in (ACCEPTED, NOT_APPLICABLE, QUARANTINED)]
        holding = [each for each in holding if each.holds_on(machine)]
        if holding or covering:
            yield disposed(
                gap.id, gap.cause, (holding or covering)[0], holding[0].disposition if holding else OPEN
            )
    if lapsed := lapses(entries, machine, today):
        yield events.Notice(
            f"{describe_lapses(lapsed)}; `gate register check` and the hook fail on that", warning=True
        )


def lapses(entries: Sequence[Entry], machine: str | None, today: datetime.date) -> list[Entry]:
    return [
        entry for entry in entries if entry.has_lapsed(today) and (machine is None or entry.holds_on(machine))
    ]


def describe_lapses(lapsed: Sequence[Entry]) -> str:
    first, more = lapsed[0], f", and so have {len(lapsed) - 1} more" if lapsed[1:] else ""
    return f"the {first.disposition} entry {first.verification} has lapsed on {first.recheck}{more}"
