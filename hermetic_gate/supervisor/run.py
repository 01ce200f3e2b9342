"""A run from start to end: its rounds, its verdict and its reports."""

import contextlib
import datetime
import os
import time
from pathlib import Path
from typing import NamedTuple

from hermetic_gate import __version__
from hermetic_gate.engine.execute import execute
from hermetic_gate.engine.signals import Signals
from hermetic_gate.jail.environment import named_variables
from hermetic_gate.job import Job
from hermetic_gate.loop import Loop
from hermetic_gate.model import events
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.masking import mask_arguments, secret_values
from hermetic_gate.model.settings import as_record
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.project import runs
from hermetic_gate.project.machine import machine_class
from hermetic_gate.record.journal import Journal
from hermetic_gate.register.excusing import excuse
from hermetic_gate.register.updating import describe, record
from hermetic_gate.reports.console import has_colour, say
from hermetic_gate.reports.formats import write_reports
from hermetic_gate.reports.summary import summarise
from hermetic_gate.supervisor.context import _moved
from hermetic_gate.supervisor.request import Request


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
        execute(_job(request), journal, loop, signals)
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
    if journal.remark:
        journal.add(events.Notice(journal.remark))


def _job(request: Request) -> Job:
    project, settings, checkout = request.project, request.settings, request.checkout
    if checkout and settings.isolation != "namespaces":
        project = _moved(project, checkout)
    machine = machine_class(settings.machine_class)
    quarantined = [
        entry.verification
        for entry in request.register
        if entry.disposition == "quarantined" and entry.holds_on(machine)
    ]
    return Job(
        project,
        settings,
        dict(os.environ),
        quarantined,
        request.only,
        checkout,
        request.other_trees,
        request.mounts,
        request.schedule,
        request.quiet,
    )


def conclude(request: Request, journal: Journal) -> Result:
    journal.add(events.RunEnded())
    result = excuse(request.register, judge(journal.ledger), journal.add, datetime.date.today())
    for event in request.conclude(result):  # before the register's news makes the tree dirty
        journal.add(event)
        if not isinstance(event, events.Proof | events.Notice):
            result = judge(journal.ledger)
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
