"""`gate shake`"""

from typing import Any

import click

from hermetic_gate.cli.options import TAKES_A_COMMAND, run_flags, subject_of
from hermetic_gate.cli.searching import search_flags, terms_of
from hermetic_gate.workflows import shake as workflow


@click.command(params=[*search_flags("15m"), *run_flags()], context_settings=TAKES_A_COMMAND)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
def shake(command: tuple[str, ...], budget: str, record: bool, **flags: Any) -> int:
    """Run the suite eight times under other conditions, and explain each test that changes.

    The exit status is 1 for a dependence that the register does not cover, and 3 if the budget ends first.

    \b
    Example:
      gate shake -- pytest -q
    """
    terms = terms_of(budget, record, flags, command)
    with subject_of(flags, command) as subject:
        return workflow.shake(subject, terms)
