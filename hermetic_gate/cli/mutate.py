"""`gate mutate`"""

from pathlib import Path
from typing import Any

import click

from hermetic_gate.cli.options import run_flags, subject_of
from hermetic_gate.workflows import mutate as workflow


@click.command(params=run_flags())
@click.argument("patch", type=click.Path(path_type=Path))
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
def mutate(patch: Path, command: tuple[str, ...], **flags: Any) -> int:
    """Prove that a test guards the bound that PATCH removes. The patch is applied in the jail only.

    \b
    Exit status: 0 COMMAND passes as it is, and with the patch a test fails on its own assertion;
    1 it does not, or only gate's timeout or an error stops it; 2 the patch does not apply.

    \b
    Example:
      gate mutate no-timeout.patch --test-timeout 30s -- pytest tests/test_fetch.py
    """
    with subject_of(flags, command) as subject:
        return workflow.mutate(subject, patch)
