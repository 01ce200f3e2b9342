"""`gate why`: find what one test depends on."""

import datetime
import itertools
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hermetic_gate.jail.conditions import why_impossible
from hermetic_gate.job import Job
from hermetic_gate.model import conditions, selectors
from hermetic_gate.model.conditions import Condition
from hermetic_gate.model.errors import EXIT_UNCONFIRMED, UsageError
from hermetic_gate.model.masking import MASK, mask_arguments
from hermetic_gate.model.ordering import top_level
from hermetic_gate.model.review import nearest_owner
from hermetic_gate.model.values import spell_duration
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.project import runs
from hermetic_gate.project.answers import answers_folder, write_answer, write_page
from hermetic_gate.project.machine import machine_class
from hermetic_gate.register import dependences
from hermetic_gate.register.store import RegisterFile
from hermetic_gate.reports.console import plain, say, show
from hermetic_gate.why import dates, page, screens, variations
from hermetic_gate.why.answers import Answer
from hermetic_gate.why.search import Lead
from hermetic_gate.workflows.experiments import Experiments, OutOfBudget, experiments
from hermetic_gate.workflows.investigation import Bench, Investigation, result_of, seen_in, sequence_in
from hermetic_gate.workflows.machine import survey
from hermetic_gate.workflows.trials import Stopped

_RUNS_LOOKED_AT, _SEEDS_TRIED, _COMBINED_WITH_ORDER, _TRIALS_OF_A_BISECTION = 5, 10, 4, 12


class Terms(NamedTuple):
    budget: float
    records: bool  # what it finds, in the register
    flags: Sequence[str]  # of a run, as the user gave them
    command: Sequence[str]  # empty if it is the configured one


def recent_runs(root: Path) -> Iterator[Result]:
    """The newest first."""
    return map(judge, itertools.islice(runs.recent_runs(root), _RUNS_LOOKED_AT))


def failures_in(result: Result, selector: str) -> list[str]:
    """A stored run has no markers, so any of its failures may be the one that a marker means."""
    failed = [test.id for test in result.tests if seen_in(test) == "failed"]
    return failed if selectors.is_marker(selector) else selectors.picked(selector, failed)


def why(job: Job, selector: str, stored: Result | None, terms: Terms) -> int:
    """`stored` is a run in which the test failed."""
    folder = answers_folder(job.project.root, job.settings.results, job.settings.keep_runs)
    status, investigation = 0, None
    with experiments(job, terms.budget, "why") as trials:
        bench = Bench(trials, survey(trials.job), folder, terms.flags, terms.command)
        try:
            test, sequence, first_trial = _find_test(trials, selector, stored)
            investigation = Investigation(bench, test)
            investigation.note_trial((), first_trial)
            if stored and selectors.is_marker(selector) and not failures_in(stored, test):
                investigation.remarks.append(f"It did not fail in run {stored.run.id}.")
                stored = None
            _investigate(investigation, bench, sequence, stored)
        except OutOfBudget:
            status = EXIT_UNCONFIRMED
        except Stopped as stop:
            status = 128 + stop.number
        answer = (investigation or Investigation(bench, selector)).answer(is_complete=not status)
    answer = answer._replace(trials=trials.count, seconds=trials.seconds)
    if status == EXIT_UNCONFIRMED:
        remark = f"The budget of {spell_duration(terms.budget)} ended the search; --budget gives it more."
        answer = answer._replace(remarks=[*answer.remarks, remark])
    show(screens.of_a_test(answer))
    say(plain(f"gate: wrote {write_answer(folder, 'why.json', answer.record())}"))
    say(plain(f"Report: {write_page(folder, 'why', page.of_why(inquiry_of(job, folder, terms), answer))}"))
    if terms.records:
        record(job, [answer])
    return 0 if status == EXIT_UNCONFIRMED and answer.findings else status


def inquiry_of(job: Job, folder: Path, terms: Terms) -> page.Inquiry:
    tail = [*terms.flags, *(("--", *mask_arguments(terms.command)) if terms.command else ())]
    command = shlex.join(mask_arguments(job.settings.command))
    return page.Inquiry(folder.name, command, machine_class(job.settings.machine_class), shlex.join(tail))


def record(job: Job, answers: Sequence[Answer]) -> None:
    found = [(answer.test, finding.reason) for answer in answers for finding in answer.findings]
    if text := dependences.record(RegisterFile(job.project.root, job.settings.register), found):
        say(plain(f"gate: {text}"))


def _find_test(trials: Experiments, selector: str, stored: Result | None) -> tuple[str, list[str], Result]:
    """The one that the selector means, all those of its runner in their own order, and the trial that told."""
    trials.tell("finding the test")
    (result,) = trials.run([trials.job._replace(only=[selector])])
    sessions = result.ledger.sessions.values()
    known = list(dict.fromkeys(name for session in sessions for name in (*session.listed, *session.attempts)))
    if selectors.is_marker(selector):
        picked = _chosen_by_marker(selector, result)
    else:
        picked = [selector] if selector in known else selectors.picked(selector, known)
    picked = [name for name in picked if top_level(name) == name] or picked
    failed = set(failures_in(result, selector)).union(failures_in(stored, selector) if stored else ())
    if len(picked) > 1 and len(failed.intersection(picked)) == 1:
        picked = list(failed.intersection(picked))
    if not picked and result_of(selector, result):  # its file does not load
        picked = [selector]
    if len(picked) != 1:
        raise UsageError(_why_no_test(selector, picked, known, result))
    (test,) = picked
    session = next((each for each in sessions if top_level(test) in each.listed), None)
    if seen_in(result_of(test, result)) == "passed" or stored:
        trials.learn_durations(*filter(None, (result, stored)))
    return test, list(session.listed) if session else [], result


def _chosen_by_marker(selector: str, trial: Result) -> list[str]:
    """What pytest was left to run. Another runner may have run all its tests, and has no markers."""
    of_pytest = [each for each in trial.ledger.sessions.values() if each.runner == "pytest"]
    chosen = sorted({test for session in of_pytest for test in session.collected or ()})
    if not chosen and not any(test.outcome == "error" for test in trial.tests):
        said = (notice.text for notice in trial.ledger.notices if notice.text.startswith(selector))
        raise UsageError(plain(next(said, f"{selector} picks nothing: no pytest has listed its tests")))
    return chosen


def _why_no_test(selector: str, picked: Sequence[str], known: Sequence[str], result: Result) -> str:
    if picked:
        return f"{selector} picks {len(picked)} tests; name one, such as {plain(picked[0])}"
    if broken := next((test for test in result.tests if test.outcome == "error"), None):
        reason = broken.deciding.message.partition("\n")[0]
        return plain(f"no test is called {selector}, but {broken.id} does not load: {reason}")
    if not known:
        return (
            "the command gave no test's result, so there is none to ask about; `gate run` shows what it does"
        )
    return plain(f"no test is called {selector}; the nearest is {nearest_owner(selector, known) or known[0]}")


def _investigate(
    investigation: Investigation, bench: Bench, sequence: list[str], stored: Result | None
) -> None:
    search, trials = investigation.search, bench.experiments
    search.begin()
    if search.usual is None:
        search.by_chance(investigation.amplifiers)
    elif search.usual != "absent":
        leads = _leads(investigation, bench, sequence if investigation.can_choose else [], stored)
        search.follow(leads, has_time=lambda: trials.longest * _TRIALS_OF_A_BISECTION < trials.seconds_left)
    investigation.look_closer()
    if stored and search.usual == "passed" and not search.found:
        investigation.remarks.append(f"That does not explain why it failed in run {stored.run.id}.")


def _leads(
    investigation: Investigation, bench: Bench, sequence: list[str], stored: Result | None
) -> Iterator[Lead]:
    """The likeliest first, and then the cheapest."""
    machine, unit, fails = bench.machine, investigation.unit, investigation.search.usual == "failed"
    rows = variations.rows(machine, datetime.date.today(), with_the_host=not fails)
    orders = [variations.before(unit, each) for each in (sequence, sequence[::-1]) if each]
    if stored and not fails:
        yield Lead(_like(stored, investigation, bench), is_observed=True)
    hosts = variations.of_the_host(machine)
    yield from map(Lead, hosts)
    if fails:  # one thing of the host may mend it, and another break it
        kinds = dict.fromkeys(each.kind for each in machine.put_back)
        yield from (
            Lead((variations.SEALED, *(c for c in machine.put_back if c.kind == kind))) for kind in kinds
        )
        yield Lead(machine.at_best)
        yield from map(Lead, variations.without_leftovers(machine, unit, investigation.failure_under(())))
        yield from (Lead((clock,)) for clock in dates.in_the_past())
        yield from (
            Lead((Condition(kind, each),)) for kind, values in machine.values.items() for each in values
        )
        rows = rows[:_COMBINED_WITH_ORDER]
    yield from map(Lead, rows)
    yield from (Lead(variations.seeds(number)) for number in range(1, _SEEDS_TRIED + 1))
    yield Lead((variations.SLOWED,))
    yield Lead((variations.LOADED,))
    yield from map(Lead, orders)
    for order in orders:
        for other in hosts if fails else rows[:_COMBINED_WITH_ORDER]:
            yield Lead((*other, *order), is_optional=True)


def _like(stored: Result, investigation: Investigation, bench: Bench) -> tuple[Condition, ...]:
    """As near to that run as this machine can come."""
    record = dict(stored.run.conditions)
    began = datetime.datetime.fromisoformat(stored.run.time)
    if record.get("clock") == conditions.REAL and began.date() != datetime.datetime.now(datetime.UTC).date():
        record["clock"] = stored.run.time
    setup = []
    for condition in (*variations.like(record, bench.machine.usual), *_things_given(record, investigation)):
        try:
            reason = why_impossible(conditions.parse(*condition))
        except ValueError as error:
            reason = str(error)
        if reason:
            investigation.leave_untried(condition, reason)
        elif condition not in setup:
            setup.append(condition)
    sequence = sequence_in(investigation.test, stored) if investigation.can_choose else []
    return (*setup, *variations.before(investigation.unit, sequence))


def _things_given(record: Mapping[str, Any], investigation: Investigation) -> Iterator[Condition]:
    """The variables, keys and files that a run was given or denied. Other leads put the host's own back."""
    for kind in conditions.OF_THE_HOST:
        for condition in (Condition(kind, str(value)) for value in record.get(kind, ())):
            if condition.masked().value.endswith(f"={MASK}"):
                investigation.leave_untried(condition, "its value is not recorded")
            elif not condition.puts_back and condition.value != conditions.JAIL:
                yield condition
