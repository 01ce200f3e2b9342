"""Run a command over many seeds, and shrink the first schedule that fails."""

import contextlib
import shutil
import time
from collections.abc import Sequence
from typing import NamedTuple

from hermetic_gate.explore.failures import failures_of
from hermetic_gate.explore.jobs import Jobs, Stopped
from hermetic_gate.explore.shrinking import Schedule, shrink
from hermetic_gate.explore.summing import Sum, publish
from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.model import events
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.values import counted, shard_numbers, spell_duration
from hermetic_gate.project.runs import chosen_folder
from hermetic_gate.record.journal import Journal
from hermetic_gate.reports.console import say
from hermetic_gate.reports.progress import progress_bar
from hermetic_gate.supervisor.request import Request
from hermetic_gate.supervisor.run import Finished


class Search(NamedTuple):
    seeds: int
    budget: float | None
    jobs: int
    keep_going: bool
    shrink_runs: int


class _OutOfRuns(Exception):
    pass


def explore(request: Request, search: Search) -> int:
    seeds = seeds_of(request.settings, search.seeds)
    if request.settings.results:
        chosen_folder(request.project.root, request.settings.results)  # refuses now, not after the search
    each = request._replace(settings=request.settings._replace(shard=None))  # a shard has all the tests
    total = Sum()
    with scratch_folder(request.project.tree) as scratch:
        try:
            with Jobs(scratch.path / "runs") as jobs:
                _try_seeds(each, seeds, search, jobs, total)
                if total.failed and search.shrink_runs:
                    _shrink(each, search.shrink_runs, jobs, total)
        except Stopped as stop:
            if total.shown is None:
                return 128 + stop.number
            total.remarks.append(events.Interrupted(stop.number))
        with contextlib.closing(Journal(request.project.root, request.settings.results)) as journal:
            result = publish(request, total, journal)
    return result.exit_code


def seeds_of(settings: Settings, count: int) -> Sequence[int]:
    first = settings.seed or 0
    index, shards = shard_numbers(settings.shard)
    if index > count:
        raise UsageError(f"--shard {settings.shard} gets none of {counted(count, 'seed')}; raise --seeds")
    return range(first, first + count)[index - 1 :: shards]


def _with_seed(request: Request, seed: int) -> Request:
    return request._replace(settings=request.settings._replace(seed=seed))


def _try_seeds(request: Request, seeds: Sequence[int], search: Search, jobs: Jobs, total: Sum) -> None:
    """Runs that have begun are finished, so the first failing seed is the same for any number of jobs."""
    started = 0

    def wants_more() -> bool:
        is_late = search.budget is not None and time.monotonic() - total.began >= search.budget
        return not started or not (is_late or (total.failed and not search.keep_going))

    with progress_bar("explore", len(seeds)) as advance:
        while True:
            while len(jobs) < search.jobs and started < len(seeds) and wants_more():
                jobs.start(_with_seed(request, seeds[started]))
                started += 1
            if not len(jobs):
                break
            finished = jobs.finish_one()
            total.add(finished)
            if finished is not total.shown:
                shutil.rmtree(finished.folder, ignore_errors=True)
            advance()
    if search.budget and started < len(seeds) and (search.keep_going or not total.failed):
        text = f"the budget of {spell_duration(search.budget)} ended the search after {started} of {len(seeds)} seeds"
        total.remarks.append(events.Notice(text, warning=True))


def _shrink(request: Request, most_runs: int, jobs: Jobs, total: Sum) -> None:
    assert total.shown is not None
    seed, original = min(total.failed), total.shown.result
    faults, target, runs = tuple(original.ledger.trials.faults), failures_of(original)[0], 0
    if not faults:
        return

    def attempt(schedule: Schedule) -> Schedule | None:
        nonlocal runs
        if runs == most_runs:
            raise _OutOfRuns
        runs += 1
        jobs.start(_with_seed(request, seed)._replace(schedule=schedule))
        finished: Finished = jobs.finish_one()
        if target not in failures_of(finished.result):
            shutil.rmtree(finished.folder, ignore_errors=True)
            return None
        total.shown = finished
        return tuple(finished.result.ledger.trials.faults)

    say(f"gate: seed {seed} fails with {counted(len(faults), 'fault')}; shrinking")
    try:
        if (again := attempt(faults)) is None:
            text = f"seed {seed} did not fail again with the same faults, so something else decides it: timing, perhaps"
            total.remarks.append(events.Notice(text, warning=True))
            return
        fewest = shrink(again, attempt)
        text = f"shrunk from {counted(len(faults), 'fault')} to {len(fewest)} in {counted(runs, 'run')}"
    except _OutOfRuns:
        text = f"shrinking stopped after {counted(runs, 'run')}; a higher --shrink-runs may find fewer faults"
    total.remarks.append(events.Notice(text))
