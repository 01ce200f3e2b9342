"""A proof: a passed run of the configured command and policy on exactly one tree.

The command and the settings are in the tree, so the key need not repeat them, and a push finds its
proof without reading them.
"""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hermetic_gate import __version__
from hermetic_gate.model.errors import Refusal, UsageError
from hermetic_gate.model.steering import sift
from hermetic_gate.project.files import replace_file
from hermetic_gate.project.layout import Project
from hermetic_gate.project.machine import machine_class
from hermetic_gate.push.repository import store_of

SCHEMA = 1

_KEPT = 200


class Proved(NamedTuple):
    run: str
    ignored_read: list[str]


def save_proof(
    project: Project,
    tree: str,
    run: str,
    command: Sequence[str],
    site_folders: Sequence[str],
    lapses: str | None,
    ignored_read: Sequence[str],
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
        "subject": _subject(project, tree),
        "ignored_read": ignored_read,
    }
    file = _file(project, tree)
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, json.dumps(proof | {"packages": _packages(project, command[0], folders)}).encode())
    with contextlib.suppress(FileNotFoundError):
        for old in sorted(file.parent.glob("*.json"), key=os.path.getmtime)[:-_KEPT]:
            old.unlink()


def withdraw_proofs(project: Project, tree: str) -> None:
    """Under every key: a failure with other variables, or as another machine class, is a failure of the tree."""
    _withdraw(project, _subject(project, tree))


def _withdraw(project: Project, subject: str) -> None:
    for file in (store_of(project) / "proofs").glob("*.json"):
        with contextlib.suppress(FileNotFoundError):
            if subject.encode() in file.read_bytes():
                file.unlink()


@contextlib.contextmanager
def at_stake(project: Project, tree: str) -> Iterator[None]:
    """While a run is under way, a mark suspends the tree's proofs.

    If gate dies, nobody knows what the run had seen. The mark then stays, and the next run withdraws them.
    """
    import fcntl  # late: a proved push does not come here

    folder = store_of(project) / "running"
    mark = folder / f"{_subject(project, tree)}.{os.urandom(4).hex()}"
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # where nothing can be written, nothing can be withdrawn either
            folder.mkdir(parents=True, exist_ok=True)
            for old in folder.glob("*.*"):
                with contextlib.suppress(OSError), old.open() as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _withdraw(project, old.stem)
                    old.unlink()
            unlocked = folder / mark.suffix[1:]  # under this name, no other run takes it for a dead one's
            fcntl.flock(stack.enter_context(unlocked.open("w")), fcntl.LOCK_EX)
            unlocked.rename(mark)
        try:
            yield
        except (UsageError, Refusal):  # the command has not run
            _remove(mark)
            raise
        _remove(mark)


def _remove(mark: Path) -> None:
    with contextlib.suppress(OSError):
        mark.unlink()


def find_proof(project: Project, tree: str) -> Proved | None:
    """If the tree has a proof that still counts."""
    subject = _subject(project, tree)
    if any(name.startswith(subject) for name in _names_in(f"{store_of(project)}/running")):
        return None
    try:
        proof: dict[str, Any] = json.loads(_file(project, tree).read_bytes())
        is_current = proof["schema"] == SCHEMA and (proof["lapses"] or "9999") > time.strftime("%Y-%m-%d")
        is_current &= proof["packages"] == _packages(project, proof["program"], proof["folders"])
        return (
            Proved(str(proof["run"]), list(map(str, proof.get("ignored_read", ())))) if is_current else None
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _subject(project: Project, tree: str) -> str:
    return _digest([tree, os.path.relpath(project.root, project.tree)])


def _file(project: Project, tree: str) -> Path:
    place = os.path.relpath(project.root, project.tree)
    harmless = {name: sifted.kept for name, sifted in sift(os.environ).items() if sifted.kept}
    addopts = harmless.pop("PYTEST_ADDOPTS", "")
    key = [tree, place, addopts, __version__, machine_class(None), *sorted(harmless.items())]
    return store_of(project) / "proofs" / f"{_digest(key)}.json"


def _digest(key: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:40]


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
