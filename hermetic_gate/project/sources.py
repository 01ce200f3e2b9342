"""The files that are a project's own, whether or not it uses Git."""

import os
from collections.abc import Iterator
from pathlib import Path

_FOREIGN = {"__pycache__", "node_modules", "site-packages"}
_GENERATED = {"build", "dist", "target"}  # at the top
_SIGNS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "events.jsonl")


def source_files(root: Path) -> Iterator[str]:
    """Relative paths. Hidden folders, environments, builds and results are left out."""
    for parent, folders, files in os.walk(root):
        is_top = parent == str(root)
        if not is_top and any(sign in files or sign in folders for sign in _SIGNS):
            folders.clear()
            continue
        unwanted = _FOREIGN | _GENERATED if is_top else _FOREIGN
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in unwanted)
        yield from (os.path.relpath(os.path.join(parent, name), root) for name in sorted(files))
