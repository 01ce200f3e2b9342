"""A proof: a passed run of the configured command and policy on exactly one tree.

The command and the settings are in the tree, so the key need not repeat them, and a push finds its
proof without reading them.
"""

import contextlib
import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hermetic_gate import __version__
from hermetic_gate.project.files import replace_file
from hermetic_gate.project.layout import Project
from hermetic_gate.project.machine import machine_class
from hermetic_gate.push.repository import store_of

SCHEMA = 1

_KEPT = 200
_NARROWING = (
    r"(^|\s)(-[a-z]*[km]|--(lf|last-failed|sw|stepwise|deselect|ignore|co\b|collect-only|testmon|setup-))"
)
_NARROWING += r"|\.py\b|::"


def narrows_selection(addopts: str) -> bool:
    return bool(addopts) and re.search(_NARROWING, addopts) is not None


def save_proof(
    project: Project,
    tree: str,
    run: str,
    command: Sequence[str],
    site_folders: Sequence[str],
    lapses: str | None,
) -> None:
    """`lapses` is the first date on which an entry of the tree's register does. Raises OSError."""
    # A folder in the work tree is another one in a linked worktree.
    folders = [folder.removeprefix(f"{project.tree}/") for folder in site_folders]
    proof = {
        "schema": SCHEMA,
        "tree": tree,
        "run": run,
        "lapses": lapses,
        "program": command[0],
        "folders": folders,
    }
    file = _file(project, tree)
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, json.dumps(proof | {"packages": _packages(project, command[0], folders)}).encode())
    with contextlib.suppress(FileNotFoundError):
        for old in sorted(file.parent.glob("*.json"), key=os.path.getmtime)[:-_KEPT]:
            old.unlink()


def withdraw_proof(project: Project, tree: str) -> None:
    _file(project, tree).unlink(missing_ok=True)


def find_proof(project: Project, tree: str) -> str | None:
    """The id of the run that proves the tree, if it still does."""
    try:
        proof: dict[str, Any] = json.loads(_file(project, tree).read_bytes())
        is_current = proof["schema"] == SCHEMA and (proof["lapses"] or "9999") > time.strftime("%Y-%m-%d")
        is_current &= proof["packages"] == _packages(project, proof["program"], proof["folders"])
        return str(proof["run"]) if is_current else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _file(project: Project, tree: str) -> Path:
    place = os.path.relpath(project.root, project.tree)
    key = [tree, place, os.environ.get("PYTEST_ADDOPTS", ""), __version__, machine_class(None)]
    return store_of(project) / "proofs" / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:40]}.json"


def _packages(project: Project, program: str, folders: Sequence[str]) -> str:
    """A digest of what is installed: where pytest found its packages, and where the command would now."""
    places = [os.path.join(project.tree, folder) for folder in folders]
    on_path = (os.path.join(folder, program) for folder in os.get_exec_path())
    found = next((os.path.realpath(os.path.dirname(path)) for path in on_path if os.path.isfile(path)), "/")
    for prefix in (os.path.dirname(found), os.path.join(project.root, ".venv")):
        if os.path.isfile(f"{prefix}/pyvenv.cfg") or os.path.isdir(f"{prefix}/conda-meta"):
            places += [f"{prefix}/lib/{python}/site-packages" for python in _names_in(f"{prefix}/lib")]
    names = {
        name for place in places for name in _names_in(place) if name.endswith(("-info", ".egg-link", ".pth"))
    }
    digest = hashlib.sha256(json.dumps(sorted(names)).encode())
    for state in (".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity"):
        with contextlib.suppress(OSError):
            digest.update((project.root / "node_modules" / state).read_bytes())
    return digest.hexdigest()


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
