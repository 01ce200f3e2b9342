"""A run from start to end: its rounds, its verdict and its reports."""

import contextlib
import datetime
import os
import time
from pathlib import Path
from typing import NamedTuple

from hermetic_gate import __version__
from hermetic_gate.jail.environment import named_variables
from hermetic_gate.jail.plan import missing_guarantees, prepare
from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.loop import Loop
from hermetic_gate.model import events
from hermetic_gate.model.errors import Refusal, UsageError
from hermetic_gate.model.masking import mask_arguments, secret_values
from hermetic_gate.model.review import review
from hermetic_gate.model.settings import as_record
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.project import runs
from hermetic_gate.project.machine import machine_class
from hermetic_gate.register.standing import standing
from hermetic_gate.register.updating import describe, record
from hermetic_gate.reports.console import has_colour, say
from hermetic_gate.reports.formats import write_reports
from hermetic_gate.reports.summary import summarise
from hermetic_gate.supervisor.context import Context
from hermetic_gate.supervisor.journal import Journal
from hermetic_gate.supervisor.request import Request
from hermetic_gate.supervisor.round import Round
from hermetic_gate.supervisor.signals import Signals


class Finished(NamedTuple):
    result: Result
    folder: Path


def run_and_report(request: Request) -> Finished:
    project, settings = request.project, request.settings
    with (
        contextlib.closing(Loop()) as loop,
        Signals(loop) as signals,
        contextlib.closing(Journal(project.root, settings.results, is_latest=not request.quiet)) as journal,
    ):
        _begin(request, journal)
        context = Context(request, journal, loop, signals)
        try:
            _check_prerequisites(context)
            _play_rounds(context)
            _review_rules(context)
        except Refusal as refusal:
            journal.add(events.Refused(refusal.cause, refusal.remedy, refusal.exit_code))
        if signals.caught:
            journal.add(events.Interrupted(signals.caught[0]))
        result = conclude(request, journal)
    if not request.quiet:
        runs.prune(project.root, settings.keep_runs)
        announce(result, journal.folder)
    return Finished(result, journal.folder)


def announce(result: Result, folder: Path) -> None:
    say(summarise(result, folder, has_colour(2)))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from hermetic_gate.reports.github import publish

        publish(result)


def _begin(request: Request, journal: Journal) -> None:
    project, settings = request.project, request.settings
    journal.secrets = secret_values(named_variables(os.environ, settings))
    journal.add(
        events.RunStarted(
            id=journal.id,
            time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            command=mask_arguments(settings.command),
            cwd=str(project.cwd),
            root=str(project.root),
            machine_class=machine_class(settings.machine_class),
            settings=as_record(settings),
            version=__version__,
            began=time.time(),
        )
    )
    if checkout := request.checkout:
        merged_tree = checkout.merge_of[1] if checkout.merge_of else None
        journal.add(events.TreeRead(checkout.commit, False, checkout.tree, False, merged_tree))
        if settings.isolation != "namespaces":
            reason = "the commit ran from a copy at another path, so an editable install may have used the work tree"
            journal.add(events.GuaranteeMissing("commit", reason))
    if request.schedule is not None:
        journal.add(events.Scheduled([fault._asdict() for fault in request.schedule]))
    if journal.remark:
        journal.add(events.Notice(journal.remark))
    for name, reason in missing_guarantees(settings.isolation).items():
        journal.add(events.GuaranteeMissing(name, reason))


def _check_prerequisites(context: Context) -> None:
    if not context.settings.require:
        return
    from hermetic_gate.supervisor.prerequisites import find_missing

    with scratch_folder(context.project.tree) as scratch:
        plan = prepare(context.project, context.settings, scratch, context.request.checkout)
        missing = find_missing(plan, str(context.project.root), context.settings.require)
    for name, reason in missing.items():
        context.journal.add(events.Unconfirmed(name, "missing-prerequisite", reason))
    if missing:
        raise Refusal(
            "; ".join(missing.values()), "Provide it, or drop it from --require or the `require` setting."
        )


def _play_rounds(context: Context) -> None:
    selection, retries = context.selection, context.settings.retries
    while True:
        had_casualty = Round(context).play()
        if context.is_cut_short:
            return
        if had_casualty and (left := selection.to_resume()) is not None:
            context.tell(
                f"pytest is gone; running the {sum(map(len, left.values()))} tests that it did not reach"
            )
        elif retries and (left := selection.to_retry()) is not None:
            retries -= 1
            count = sum(map(len, left.values()))
            context.tell(f"retrying {f'{count} of the tests' if count else 'the command'} in a fresh jail")
        else:
            return
        selection.begin_round(left)


def _review_rules(context: Context) -> None:
    def source_of(file: str) -> str:
        try:
            return (context.project.root / file).read_text(errors="replace")
        except (OSError, ValueError):
            return ""

    settings = context.settings
    if settings.allow_egress or settings.blackhole or settings.tolerate:
        ran = context.owners.names()
        for notice in review(context.policy, context.selection.known | ran, ran, source_of):
            context.journal.add(notice)


def conclude(request: Request, journal: Journal) -> Result:
    journal.add(events.RunEnded())
    result = judge(journal.ledger)
    if request.register and result.verdict != "refused":
        for event in standing(request.register, result, datetime.date.today()):
            journal.add(event)
        result = judge(journal.ledger) if journal.ledger.dispositions else result
    for event in request.conclude(result):  # before the register's news makes the tree dirty
        journal.add(event)
    if request.writes_register and result.verdict != "refused":
        try:
            if news := record(request.project.root, [result], request.register):
                journal.add(events.Notice(describe(news)))
        except UsageError as error:
            journal.add(events.Notice(f"{error}; `gate register update` tries again", warning=True))
    return write_out(journal, result)


def write_out(journal: Journal, result: Result) -> Result:
    """A result that cannot be stored is not `passed`."""
    journal.secure()
    try:
        result = judge(journal.ledger) if "record" in journal.ledger.missing_guarantees else result
        write_reports(result, journal.folder)
    except OSError as error:
        journal.note_lost(error)
        result = judge(journal.ledger)
    return result
