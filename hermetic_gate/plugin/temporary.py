"""Make `--basetemp=.gate/tmp` work in any checkout. It puts `tmp_path` on the work tree's own mount."""

from __future__ import annotations

import contextlib
from pathlib import Path

BASETEMP = ".gate/tmp"


def make_room_for(basetemp: object) -> None:
    """pytest makes only the last folder of the path, and a commit's copy has no .gate."""
    folder = Path(str(basetemp)).parent
    if folder.name == Path(BASETEMP).parent.name:
        with contextlib.suppress(OSError):
            folder.mkdir()
            (folder / ".gitignore").write_text("*\n")
