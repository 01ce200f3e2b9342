"""`gate register recheck`"""

import click

from hermetic_gate.cli.options import WithCommand
from hermetic_gate.model import selectors
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.gaps import RUN, why_line
from hermetic_gate.project.layers import load_settings
from hermetic_gate.project.layout import find_project
from hermetic_gate.project.machine import machine_class
from hermetic_gate.project.runs import find_run, load_run
from hermetic_gate.register.entries import FIXED, NOT_APPLICABLE, Entry
from hermetic_gate.register.store import RegisterFile, change_register, load_register
from hermetic_gate.reports.console import plain, say


@click.command(cls=WithCommand)
@click.argument("chosen", nargs=-1, metavar="[SELECTOR]... [-- COMMAND...]")
@click.option("--runs", type=click.IntRange(min=1), default=20, show_default=True)
@click.pass_context
def recheck(context: click.Context, chosen: tuple[str, ...], runs: int) -> int:
    """Run entries again in fresh jails, and record each one's failure rate with its 95% interval.

    The command is the one given, or the `command` setting, or the latest run's.

    \b
    Example:
      gate register recheck test_race --runs 50
    """
    # Late, so that the other commands of the register start without the engine.
    from hermetic_gate.workflows.recheck import recheck as measure
    from hermetic_gate.workflows.subject import job_for

    project = find_project()
    settings = load_settings(project)
    register = RegisterFile(project.root, settings.register)
    entries = [entry for entry in load_register(register) if _is_chosen(entry, chosen)]
    if not entries:
        raise UsageError("no entry of a test fits; `gate register list` shows them")
    command = context.meta["command"] or settings.command
    if not command:
        started = load_run(find_run(project.root, None)).started
        command = tuple(started.command if started else ())
    measures, status = measure(job_for(project, settings._replace(command=command)), entries, runs)

    rows = {
        key: each.row(machine_class(settings.machine_class)) for key, each in measures.items() if each.runs
    }
    change_register(
        register,
        lambda now: [entry._replace(measured=rows.get(entry.key, entry.measured)) for entry in now],
    )
    for key, each in measures.items():
        row, whole = rows.get(key), each.in_place
        if row is None:
            say(plain(f"{key[0]}: not measured ({each.reason})"))
            continue
        rate, low, high = (f"{float(row[name]):.1%}" for name in ("rate", "low", "high"))
        say(
            plain(
                f"{key[0]}: failed {row['failures']} of {row['runs']} runs, {rate} (95% interval {low} to {high})"
            )
        )
        if whole and whole.failures:
            say(plain(f"  That is in the whole suite. Apart it passed all {each.runs}: {why_line(key[0])}"))
        elif whole and whole.runs:
            say(f"  In the whole suite it failed 0 of {whole.runs}.")
    return status


def _is_chosen(entry: Entry, chosen: tuple[str, ...]) -> bool:
    if chosen:
        return any(selectors.overlap(each.removeprefix("./"), entry.verification) for each in chosen)
    is_test = entry.verification != RUN and not entry.verification.startswith("guarantee:")
    return is_test and entry.disposition not in (FIXED, NOT_APPLICABLE)
