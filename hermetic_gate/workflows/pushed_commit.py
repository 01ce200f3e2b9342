"""The hook's run of a commit that has no proof."""

import datetime
import os
import shutil
import sys

from hermetic_gate.model.errors import EXIT_UNCONFIRMED, EXIT_USAGE, Refusal, UsageError
from hermetic_gate.model.steering import sift
from hermetic_gate.project.layout import Project
from hermetic_gate.project.machine import machine_class
from hermetic_gate.push.repository import Commit
from hermetic_gate.push.selecting import outside_selectors
from hermetic_gate.push.wording import spell_words
from hermetic_gate.register.excusing import describe_lapses, lapses
from hermetic_gate.reports.console import plain, say
from hermetic_gate.workflows.run import run
from hermetic_gate.workflows.subject import open_subject


def judge_commit(project: Project, commit: Commit) -> int:
    _drop_steering_words()
    try:
        with open_subject(project, commit.id, None, lambda settings: settings) as subject:
            machine = machine_class(subject.job.settings.machine_class)
            if lapsed := lapses(subject.register, machine, datetime.date.today()):
                say(f"gate: {plain(describe_lapses(lapsed))}; `gate register check` lists them")
                return EXIT_UNCONFIRMED
            _find_environment(project, subject.job.settings.command[0])
            job = subject.job._replace(environ=dict(os.environ))
            result = run(subject._replace(job=job)).result
    except UsageError as error:
        say(f"gate: {error}")
        return EXIT_USAGE
    except Refusal as refusal:
        say(f"gate: refused: {refusal.cause}\n{refusal.remedy}")
        return refusal.exit_code
    if result.exit_code:
        return result.exit_code
    selectors = outside_selectors(job, result.ledger.provenance)
    if variables := [each.name for each in selectors if each.kind == "variable"]:
        say(
            f"\ngate: {plain(', '.join(variables))} chose the tests, so the hook runs them again without that"
        )
        for name in variables:
            del os.environ[name]
        return judge_commit(project, commit)
    # Even where unconfirmed runs may be pushed: this one was not of the commit, or not of its whole suite.
    if selectors or any(each.foreign_modules for each in result.ledger.provenance):
        return EXIT_UNCONFIRMED
    return 0


def _drop_steering_words() -> None:
    for name, (kept, dropped) in sift(os.environ).items():
        if dropped:
            words = plain(spell_words(dropped), 200)
            say(f"gate: the hook runs without `{words}` of {plain(name)}, which can change what is tested")
            del os.environ[name]
        if kept:
            os.environ[name] = kept


def _find_environment(project: Project, program: str) -> None:
    """An editor pushes with no environment activated."""
    for folder in (str(project.root / ".venv" / "bin"), os.path.dirname(sys.executable)):
        if not shutil.which(program) and shutil.which(program, path=folder):
            os.environ["PATH"] = os.pathsep.join((folder, *os.get_exec_path()))
