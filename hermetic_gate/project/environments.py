"""Find the project's own environment, for a caller who has not activated it. A proved push comes here."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

NAMES = (".venv", "venv")


def hooks_path(root: Path, program: str, environ: Mapping[str, str]) -> list[str]:
    """An editor pushes with no environment activated, and with whatever else its PATH has."""
    folders = os.get_exec_path(environ)
    own = next((f"{root}/{name}/bin" for name in NAMES if os.path.isdir(f"{root}/{name}/bin")), None)
    active = _activated(environ, folders)
    if own and (not active or (_has(own, program) and not _has(active, program))):
        folders = list(dict.fromkeys([own, *folders]))
    beside_gate = os.path.dirname(sys.executable)
    if _has(beside_gate, program) and not any(_has(folder, program) for folder in folders):
        folders.insert(0, beside_gate)
    return folders


def has_own(root: Path, program: str) -> bool:
    return any(_has(f"{root}/{name}/bin", program) for name in NAMES)


def own_program() -> str:
    """The `gate` command of this installation, however gate was started."""
    if os.path.basename(sys.argv[0]) == "gate" and os.path.exists(sys.argv[0]):
        return os.path.abspath(sys.argv[0])
    return os.path.join(os.path.dirname(sys.executable), "gate")


def _activated(environ: Mapping[str, str], path: list[str]) -> str | None:
    """Conda activates its base in every shell, so that is nobody's choice."""
    conda = None if environ.get("CONDA_DEFAULT_ENV") == "base" else environ.get("CONDA_PREFIX")
    folders = (f"{prefix}/bin" for prefix in (environ.get("VIRTUAL_ENV"), conda) if prefix)
    return next((folder for folder in folders if folder in path), None)


def _has(folder: str, program: str) -> bool:
    file = f"{folder}/{program}"
    return "/" not in program and os.path.isfile(file) and os.access(file, os.X_OK)
