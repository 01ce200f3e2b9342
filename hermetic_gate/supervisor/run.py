"""A run from start to end: its rounds, its verdict and its reports."""

import contextlib
import os
import time

from hermetic_gate import __version__
from hermetic_gate.jail.plan import GUARANTEES
from hermetic_gate.loop import Loop
from hermetic_gate.model import events
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.masking import mask_arguments
from hermetic_gate.model.settings import Settings, as_record
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.project import runs
from hermetic_gate.project.git import StatusQuery
from hermetic_gate.project.layout import Project
from hermetic_gate.project.machine import machine_class
from hermetic_gate.reports.console import has_colour, say
from hermetic_gate.reports.formats import write_reports
from hermetic_gate.reports.summary import summarise
from hermetic_gate.supervisor.journal import Journal
from hermetic_gate.supervisor.round import Context, play_round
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
        if project.git_paths and (state := StatusQuery(project.tree).answer()):
            journal.add(events.TreeRead(state.commit, state.dirty))
        if settings.isolation == "none":
            for name, reason in GUARANTEES.items():
                journal.add(events.GuaranteeMissing(name, reason))
        try:
            play_round(Context(project, settings, journal, loop, signals))
        except Refusal as refusal:
            journal.add(events.Refused(refusal.cause, refusal.remedy, refusal.exit_code))
        if not journal.ledger.sessions and "pytest" in map(os.path.basename, settings.command):
            journal.add(events.PluginMissed())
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
