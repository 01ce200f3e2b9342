"""The one result of a search: the events of one run, and what all the others add to them."""

import shlex
import time
from collections.abc import Iterator

from hermetic_gate.explore.records import own_events
from hermetic_gate.model import events
from hermetic_gate.model.gaps import QUARANTINED
from hermetic_gate.model.trials import CAUSES, Trials, describe
from hermetic_gate.model.values import counted
from hermetic_gate.model.verdict import Result
from hermetic_gate.project import runs
from hermetic_gate.record.journal import Journal
from hermetic_gate.reports.console import plain, say
from hermetic_gate.supervisor.request import Request
from hermetic_gate.supervisor.run import Finished, announce, conclude

_MOST_LISTED = 20


class Sum:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.seeds: list[int] = []
        self.failed: list[int] = []
        self.shown: Finished | None = None  # the lowest failing seed's run, or else the lowest seed's
        self.remarks: list[events.Event] = []
        self._trials = Trials()
        self._fired: set[events.FaultKey] = set()
        self._gaps: dict[tuple[str, str], events.Unconfirmed] = {}

    def add(self, finished: Finished) -> None:
        result, trials = finished.result, finished.result.ledger.trials
        seed = result.run.settings["seed"]
        self.seeds.append(seed)
        self.failed += [seed] if result.verdict == "failed" else []
        if seed == min(self.failed or self.seeds):
            self.shown = finished
        self._fired |= trials.fired
        self._trials.declared |= trials.declared
        for seen in trials.seen.values():
            self._trials.add(seen)
        for gap in result.unconfirmed:
            if gap.cause not in (*CAUSES, QUARANTINED):
                self._gaps.setdefault((gap.id, gap.cause), events.Unconfirmed(*gap[:3]))

    def additions(self, shown: Result) -> Iterator[events.Event]:
        yield events.Explored(sorted(self.seeds), sorted(self.failed), sorted(map(list, self._fired)))
        for owner, name, fault in self._trials.declared:
            if (owner, name, fault) not in shown.ledger.trials.declared:
                yield events.FaultDeclared(owner, name, [fault])
        yield from (seen for key, seen in self._trials.seen.items() if key not in shown.ledger.trials.seen)
        known = {(gap.id, gap.cause) for gap in shown.unconfirmed}
        yield from (gap for key, gap in self._gaps.items() if key not in known)
        yield from self.remarks


def publish(request: Request, total: Sum, journal: Journal) -> Result:
    assert total.shown is not None
    shown, folder = total.shown
    settings = request.settings
    changes = {"seed": min(total.failed, default=None), "shard": settings.shard, "results": settings.results}
    for event, at in own_events(folder):
        if isinstance(event, events.RunStarted):
            event = event._replace(id=journal.id, settings=event.settings | changes)
        elif isinstance(event, events.Collected) and settings.shard:  # as `gate merge` expects of a shard
            event = event._replace(positions=list(range(len(event.ids))))
        if not isinstance(event, events.Disposed | events.RunEnded):
            journal.add(event, journal.began + at)
    end = journal.began + time.monotonic() - total.began
    for event in total.additions(shown):
        journal.add(event, end)
    with (folder / runs.OUTPUT).open("rb") as log:
        while chunk := log.read(1 << 20):
            journal.log.write(chunk)

    # What a search that stopped early did not come to is no news for the register.
    is_whole = not total.failed and not journal.ledger.interrupted
    last = request._replace(writes_register=request.writes_register and is_whole, conclude=lambda _: ())
    result = conclude(last, journal)
    runs.prune(request.project.root, settings.keep_runs)
    announce(result, journal.folder)
    say("\n" + "\n".join(map(plain, _closing_lines(total, result, settings.results or journal.id))))
    return result


def _closing_lines(total: Sum, result: Result, run: str) -> Iterator[str]:
    tried = counted(len(total.seeds), "seed")
    if not total.failed:
        yield f"gate: explored {tried}, and none failed"
        if not result.ledger.trials.declared:
            yield "No fault was declared: see the fixtures gate_fake and gate_faults."
        return
    seed, *others = sorted(total.failed)
    faults = result.ledger.trials.faults
    yield f"gate: explored {tried}; seed {seed} fails with {counted(len(faults), 'fault')}"
    yield from (f"  {describe(fault)}" for fault in faults[:_MOST_LISTED])
    if faults[_MOST_LISTED:]:
        yield f"  … and {len(faults) - _MOST_LISTED} more, in {runs.RESULT}"
    if others:
        yield f"Also failing: {', '.join(map(str, others[:_MOST_LISTED]))}{', …' if others[_MOST_LISTED:] else ''}"
    yield f"Repeat it: gate replay {shlex.quote(run)}"
