"""`gate init`"""

import json
import shlex

import click

from hermetic_gate.project.adoption import guess, write_settings
from hermetic_gate.project.layers import load_settings
from hermetic_gate.project.layout import find_project
from hermetic_gate.project.settings_file import has_settings
from hermetic_gate.register.editing import HEADER
from hermetic_gate.register.store import NAME
from hermetic_gate.reports.console import say

_NEXT_STEPS = """
Next:
  gate setup          install what the tests need, with the network
  gate run            run them in the jail
  gate register accept --all --note 'from before gate'
                      if there are skips that you mean to live with
  gate hook install   guard git push, once the settings and the register are committed"""


@click.command()
def init() -> None:
    """Write starting settings and an empty register. Nothing that exists is overwritten.

    \b
    Example:
      gate init
    """
    root = find_project().root
    found = guess(root)
    if not has_settings(root):
        say(
            f"gate: wrote settings to {write_settings(root, found).name}, to run `{shlex.join(found.command)}`"
        )
    elif load_settings(find_project()).command:
        say("gate: the project has settings already")
    else:
        say(
            f"gate: the project has settings already; the hook also needs command = {json.dumps(found.command)}"
        )
    if not (root / NAME).exists():
        (root / NAME).write_text(HEADER)
        say(f"gate: wrote an empty {NAME}")
    steps, has_setup = _NEXT_STEPS.split("\n"), bool(load_settings(find_project()).setup)
    say("\n".join(step for step in steps if has_setup or "gate setup" not in step))
