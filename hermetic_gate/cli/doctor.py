"""`gate doctor`"""

import click

from hermetic_gate.model.errors import EXIT_REFUSED
from hermetic_gate.project.layers import load_settings
from hermetic_gate.project.layout import find_project
from hermetic_gate.reports.console import plain
from hermetic_gate.workflows.doctor import examine
from hermetic_gate.workflows.doctor_tools import examine_tools

_MARKS = {True: "ok     ", False: "FAILED ", None: "untried"}


@click.command()
def doctor() -> int:
    """Build a real jail, and say what works here and how to mend the rest.

    Exits 125 if `gate run` would be refused.

    \b
    Example:
      gate doctor
    """
    project = find_project()
    checks = examine(project, load_settings(project)) + examine_tools(project)
    for check in checks:
        first, *rest = check.detail.splitlines() or [""]
        mark = _MARKS[check.works] if check.needed or check.works else "limited"
        click.echo(plain(f"{mark} {check.name}{': ' if first else ''}{first}"))
        for line in rest:
            click.echo(f"        {plain(line)}")
    return EXIT_REFUSED if any(check.works is False and check.needed for check in checks) else 0
