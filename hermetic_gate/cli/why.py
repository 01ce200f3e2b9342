"""`gate why`"""

import os
from pathlib import Path
from typing import Any

import click

from hermetic_gate.cli.options import WithCommand, run_flags, subject_of
from hermetic_gate.cli.searching import search_flags, terms_of
from hermetic_gate.model import selectors
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.masking import MASK, mask_arguments
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.project import runs
from hermetic_gate.project.layers import load_settings
from hermetic_gate.project.layout import Project, find_project
from hermetic_gate.reports.console import plain, say
from hermetic_gate.workflows import why as workflow

_RUN = click.Option(["--run"], metavar="RUN", help="A run in which it failed, from here or from elsewhere.")


@click.command(cls=WithCommand, params=[*search_flags("5m"), _RUN, *run_flags()])
@click.argument("selector", metavar="SELECTOR [-- COMMAND...]")
@click.pass_context
def why(
    context: click.Context, /, selector: str, budget: str, record: bool, run: str | None, **flags: Any
) -> int:
    """Find what one test depends on: why it fails, or what would make it fail.

    The command is the one given, or that of a recent run in which the test failed, or the `command` setting.
    The exit status is 0 with an answer, and 3 if the budget ends first.

    \b
    Example:
      gate why tests/test_cli.py::test_status
    """
    project = find_project()
    selector = _from_the_root(selector, project)
    if run is None:
        recent = list(workflow.recent_runs(project.root))
        stored = next((each for each in recent if workflow.failures_in(each, selector)), None)
    else:
        recent, stored = [], judge(runs.load_run(runs.find_run(project.root, run)))
        if not workflow.failures_in(stored, selector):
            raise UsageError(f"--run: {selector} did not fail in that run")
    command = context.meta["command"] or _earlier_command(project, stored, recent)
    if stored and "test_timeout" not in {name for name, value in flags.items() if value}:
        flags["test_timeout"] = _earlier_limit(stored, selector)
    with subject_of(flags, command) as subject:
        return workflow.why(subject.job, selector, stored, terms_of(budget, record, flags, command))


def _from_the_root(selector: str, project: Project) -> str:
    """In a subfolder, a file may be named from there."""
    try:
        selector = selectors.parse(selector)
    except ValueError as error:
        raise UsageError(str(error)) from None
    file, separator, rest = selector.partition("::")
    if os.path.isfile(file) and Path(file).resolve().is_relative_to(project.root):
        return os.path.relpath(Path(file).resolve(), project.root) + separator + rest
    return selector


def _earlier_command(project: Project, stored: Result | None, recent: list[Result]) -> tuple[str, ...]:
    """Empty for the configured one. The command of a run from elsewhere is never taken."""
    configured = load_settings(project).command
    for result in filter(None, [stored, *([] if configured else recent)]):
        command = result.run.command
        if configured and command == mask_arguments(configured):
            return ()
        if (
            result.run.cwd == str(project.cwd)
            and result in recent
            and not any(MASK in word for word in command)
        ):
            say(plain(f"gate: the command is that of run {result.run.id}"))
            return tuple(command)
    if stored and recent and not configured and stored.run.cwd != str(project.cwd):
        raise UsageError(plain(f"it failed in a run from {stored.run.cwd}; ask there, or add -- COMMAND"))
    return ()


def _earlier_limit(stored: Result, selector: str) -> str | None:
    """A test that timed out has to meet the same limit."""
    hung = (hang for hang, _ in stored.ledger.hangs if selectors.picks(selector, hang.owner))
    return next((f"{hang.seconds:g}" for hang in hung if hang.phase == "test"), None)
