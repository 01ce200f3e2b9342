"""A run from start to end: its rounds, its verdict and its reports."""

import contextlib
import time

from hermetic_gate import __version__
from hermetic_gate.jail.plan import GUARANTEES
from hermetic_gate.loop import Loop
from hermetic_gate.model import events
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.masking import mask_arguments
from hermetic_gate.model.review import review
from hermetic_gate.model.settings import Settings, as_record
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.project import runs
from hermetic_gate.project.layout import Project
from hermetic_gate.project.machine import machine_class
from hermetic_gate.reports.console import has_colour, say
from hermetic_gate.reports.formats import write_reports
from hermetic_gate.reports.summary import summarise
from hermetic_gate.supervisor.context import Context
from hermetic_gate.supervisor.journal import Journal
from hermetic_gate.supervisor.round import Round
from hermetic_gate.supervisor.signals import Signals


def run_and_report(project: Project, settings: Settings) -> Result:
    with (
        contextlib.closing(Loop()) as loop,
        Signals(loop) as signals,
        contextlib.closing(Journal(project.root, settings.results)) as journal,
    ):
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
            )
        )
        if journal.moved:
            journal.add(events.Notice(journal.moved))
        if settings.isolation == "none":
            for name, reason in GUARANTEES.items():
                journal.add(events.GuaranteeMissing(name, reason))
        context = Context(project, settings, journal, loop, signals)
        try:
            _play_rounds(context)
        except Refusal as refusal:
            journal.add(events.Refused(refusal.cause, refusal.remedy, refusal.exit_code))
        else:
            _review_rules(context)
        if signals.caught:
            journal.add(events.Interrupted(signals.caught[0]))
        journal.add(events.RunEnded())
        journal.secure()
        result = judge(journal.ledger)
        try:
            write_reports(result, journal.folder)
        except OSError as error:
            journal.note_lost(error)
            result = judge(journal.ledger)
        runs.prune(project.root, settings.keep_runs)
    say(summarise(result, journal.folder, has_colour(2)))
    return result


def _play_rounds(context: Context) -> None:
    """After a test has taken its interpreter with it, the rest run in a fresh jail."""
    while Round(context).play() and not context.is_cut_short:
        left = context.selection.never_reached()
        if not any(left.values()):
            return
        say(f"gate: pytest is gone; running the {sum(map(len, left.values()))} tests that it did not reach")
        context.selection.begin_round(left)


def _review_rules(context: Context) -> None:
    settings = context.settings
    if settings.allow_egress or settings.blackhole or settings.tolerate:
        ran = context.owners.names()
        for notice in review(context.policy, context.selection.known | ran, ran):
            context.journal.add(notice)
