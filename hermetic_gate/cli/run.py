"""`gate run`"""

from typing import Any

import click

from hermetic_gate.cli.options import TAKES_A_COMMAND, read_settings, setting_flags
from hermetic_gate.project.layout import find_project


@click.command(params=setting_flags(), context_settings=TAKES_A_COMMAND)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
def run(command: tuple[str, ...], **flags: Any) -> int:
    """Run COMMAND (or the `command` setting) in the jail, and judge it.

    \b
    Exit status: 0 passed, 1 failed, 2 bad usage, 3 unconfirmed, 124 out of time, 125 refused.

    \b
    Example:
      gate run -- pytest -q
    """
    from hermetic_gate.register.store import load_register
    from hermetic_gate.supervisor.request import Request
    from hermetic_gate.supervisor.run import run_and_report

    project = find_project()
    request = Request(project, read_settings(project, flags, command), load_register(project.root))
    return run_and_report(request).result.exit_code
