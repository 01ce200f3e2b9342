"""`gate run`, and the steps that the other workflows share with it."""

import contextlib
import datetime
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.engine.execute import executed
from hermetic_gate.job import Job
from hermetic_gate.model import events
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.project import runs
from hermetic_gate.project.durations import remember_durations
from hermetic_gate.project.layout import find_project
from hermetic_gate.push.inquiry import Inquiry
from hermetic_gate.record.journal import Journal
from hermetic_gate.register import updating
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.excusing import excuse, newly_recorded
from hermetic_gate.reports.console import has_colour, say
from hermetic_gate.reports.formats import write_reports
from hermetic_gate.reports.summary import summarise
from hermetic_gate.workflows.subject import Request, Subject, open_subject

_MOST_REMARKS = 3


class Finished(NamedTuple):
    result: Result
    folder: Path


def run(subject: Subject, advises: bool = True) -> Finished:
    with contextlib.ExitStack() as stack:
        inquiry = Inquiry(subject.job, subject.configured, subject.register, stack, subject.extends)
        job = inquiry.begin(subject.carried, subject.borrowed)
        with executed(job) as journal:
            result = judge_with(subject.register, journal)
            # Before the register makes the tree dirty.
            result = add_events(journal, result, inquiry.conclude(result, journal.folder))
            if subject.writes_register:
                result = update_register(subject, journal, result)
            result = write_out(journal, result)
    remember_durations(job.project.root, result)
    runs.prune(job.project.root, job.settings.keep_runs)
    announce(result, journal.folder, advises)
    return Finished(result, journal.folder)


def run_as_configured(words: Sequence[str]) -> Finished:
    """With no flags. `words` are a command, or arguments for the configured pytest."""
    with open_subject(find_project(), Request(words=words)) as subject:
        return run(subject)


def run_aside(
    job: Job, register: Sequence[Entry], remarks: Iterable[events.Event] = (), advises: bool = True
) -> Finished:
    """A run that bears on no proof and adds nothing to the register."""
    with executed(job) as journal:
        result = write_out(journal, add_events(journal, judge_with(register, journal), remarks))
    announce(result, journal.folder, advises)
    return Finished(result, journal.folder)


def judge_with(register: Sequence[Entry], journal: Journal) -> Result:
    journal.add(events.RunEnded())
    return excuse(register, judge(journal.ledger), journal.add, datetime.date.today())


def add_events(journal: Journal, result: Result, more: Iterable[events.Event]) -> Result:
    is_stale = False
    for event in more:
        journal.add(event)
        is_stale |= not isinstance(event, events.Proof | events.Notice)
    return judge(journal.ledger) if is_stale else result


def update_register(subject: Subject, journal: Journal, result: Result) -> Result:
    if result.verdict == "refused":
        return result
    try:
        changed, remarks = updating.record(subject.register_file, [result], subject.register)
        for remark in remarks[:_MOST_REMARKS]:
            journal.add(events.Notice(remark))
        if changed:
            journal.add(events.Notice(updating.describe(subject.register_file, changed)))
    except UsageError as error:
        journal.add(events.Notice(f"{error}; `gate register update` tries again", warning=True))
        return result
    return add_events(journal, result, list(newly_recorded(changed, result)))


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


def announce(result: Result, folder: Path, advises: bool = True) -> None:
    say(summarise(result, folder, has_colour(2), advises=advises))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from hermetic_gate.reports.github import publish  # late: few runs need it

        publish(result)
