"""The files that are a project's own, whether or not it uses Git."""

import os
from collections.abc import Iterator
from pathlib import Path

from hermetic_gate.project.files import walk

_FOREIGN = {"__pycache__", "node_modules", "site-packages"}
_GENERATED = {"build", "dist", "target"}  # at the top
_SIGNS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "events.jsonl")


def source_files(root: Path) -> Iterator[str]:
    """Relative paths. Hidden folders, environments, builds and results are left out."""

    def is_own(folder: str) -> bool:
        name = os.path.basename(folder)
        is_marked = any(os.path.lexists(root / folder / sign) for sign in _SIGNS)
        return not (name.startswith(".") or name in _FOREIGN or folder in _GENERATED or is_marked)

    return (path for path, is_folder in walk(root, enters=is_own) if not is_folder)
