"""Where a Python in the jail finds the plugin."""

import contextlib
from pathlib import Path

from hermetic_gate import plugin

PLUGIN = Path(plugin.__file__).parent


def link_plugin(folder: Path) -> None:
    with contextlib.suppress(FileExistsError):  # another adapter has done it
        (folder / "plugin").symlink_to(PLUGIN)
