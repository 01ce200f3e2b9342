"""Where a Python in the jail finds the plugin."""

import contextlib
import os
from pathlib import Path

from hermetic_gate import plugin
from hermetic_gate.adapters.additions import Addition
from hermetic_gate.jail.plan import Plan

PLUGIN = Path(plugin.__file__).parent


def link_plugin(folder: Path) -> None:
    with contextlib.suppress(FileExistsError):  # another adapter has done it
        (folder / "plugin").symlink_to(PLUGIN)


def site_hook(plan: Plan) -> Addition:
    """Has every Python of the command run gate's `sitecustomize`."""
    link_plugin(plan.scratch.gate)
    with contextlib.suppress(FileExistsError):
        (plan.scratch.gate / "site").mkdir()
        (plan.scratch.gate / "site/sitecustomize").symlink_to(PLUGIN / "unittests/site_hook")
    return Addition("PYTHONPATH", str(plan.gate_folder / "site"), os.pathsep)
