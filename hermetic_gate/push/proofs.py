"""Store and find proofs: passed runs of the configured command and settings on exactly one tree.

The project's settings are in the tree, so the key need not repeat them, and a push finds its proof
without reading them. Beside the proofs lies the last whole run of each family of trees (see `family`).
"""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hermetic_gate import __version__
from hermetic_gate.model.errors import Refusal, UsageError
from hermetic_gate.model.steering import sift
from hermetic_gate.project.environments import hooks_path
from hermetic_gate.project.files import replace_file
from hermetic_gate.project.layout import Project
from hermetic_gate.project.machine import machine_class
from hermetic_gate.project.personal import PersonalFile, digest_of
from hermetic_gate.push import home_files
from hermetic_gate.push.repository import store_of

SCHEMA = 1

_KEPT = 200
_PROOFS, _TESTED = "proofs", "tested"


class Record(NamedTuple):
    """Of a whole run on a tree."""

    tree: str
    run: str
    program: str
    folders: Sequence[str]  # where pytest found its packages
    packages: str
    subject: str
    ignored_read: Sequence[str] = ()
    lapses: str | None = None  # the first date on which an entry of the register does
    own_register: Mapping[str, str] = {}  # the digest of one that is not in the tree, by its path
    rests_on: Sequence[str] = ()  # more subjects, with each of which it falls
    home_files: Sequence[str] = ()  # whole paths
    home_digest: str = ""  # of what they held when the run began
    # Only in the record of a family:
    results: str = ""  # the run's folder
    read: Sequence[str] | None = None  # of the files in which the family's trees differ; None if not known
    has_passed: bool = False
    register_digest: str = ""  # of the register as the run found it, which need not be its tree's


def record_of(
    project: Project, tree: str, run: str, program: str, path: Sequence[str], site_folders: Sequence[str]
) -> Record:
    # A folder in the work tree is another one in a linked worktree.
    folders = [folder.removeprefix(f"{project.tree}/") for folder in site_folders]
    packages = _packages(project, program, path, folders)
    return Record(tree, run, program, folders, packages, subject_of(project, tree))


def subject_of(project: Project, tree: str) -> str:
    return _digest([tree, os.path.relpath(project.root, project.tree)])


def file_digest(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return ""


class Shelf(NamedTuple):
    """The records that hold on this machine, with these personal files and the caller's variables."""

    project: Project
    personal: Sequence[PersonalFile]

    def proof(self, tree: str) -> Record | None:
        """If the tree has one that still counts."""
        proof = self._read(_PROOFS, tree)
        if proof is None or (proof.lapses or "9999") <= time.strftime("%Y-%m-%d"):
            return None
        return proof if all(file_digest(path) == was for path, was in proof.own_register.items()) else None

    def tested(self, family: str) -> Record | None:
        return self._read(_TESTED, family)

    def keep_proof(self, record: Record) -> None:
        """Raises OSError."""
        self._write(_PROOFS, record.tree, record)

    def keep_tested(self, family: str, record: Record) -> None:
        """Raises OSError."""
        self._write(_TESTED, family, record._replace(rests_on=[family]))

    def _read(self, kind: str, name: str) -> Record | None:
        project = self.project
        try:
            stored: dict[str, Any] = json.loads(self._file(kind, name).read_bytes())
            record = Record(**{field: stored[field] for field in Record._fields if field in stored})
            record = record._replace(
                run=str(record.run),
                ignored_read=list(map(str, record.ignored_read)),
                lapses=record.lapses and str(record.lapses),
                own_register=dict(record.own_register),
            )
            subjects = (record.subject, *record.rests_on)
            if any(mark.startswith(subjects) for mark in _names_in(f"{store_of(project)}/running")):
                return None
            path = hooks_path(project.root, record.program, os.environ)
            is_current = record.packages == _packages(project, record.program, path, record.folders)
            is_current &= record.home_digest == home_files.digest_of(list(map(str, record.home_files)))
            return record if is_current and stored["schema"] == SCHEMA else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _write(self, kind: str, name: str, record: Record) -> None:
        file = self._file(kind, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, json.dumps({"schema": SCHEMA, **record._asdict()}).encode())
        with contextlib.suppress(FileNotFoundError):
            for old in sorted(file.parent.glob("*.json"), key=os.path.getmtime)[:-_KEPT]:
                old.unlink()

    def _file(self, kind: str, name: str) -> Path:
        place = os.path.relpath(self.project.root, self.project.tree)
        harmless = {name: sifted.kept for name, sifted in sift(os.environ).items() if sifted.kept}
        addopts = harmless.pop("PYTEST_ADDOPTS", "")
        key: list[object] = [
            name,
            place,
            addopts,
            __version__,
            machine_class(None),
            *sorted(harmless.items()),
        ]
        if self.personal:
            key.append(digest_of(self.personal))
        return store_of(self.project) / kind / f"{_digest(key)}.json"


def withdraw(project: Project, subject: str) -> None:
    """Under every key: a failure with other variables, or as another machine class, is a failure of the tree."""
    for kind in (_TESTED, _PROOFS):
        for file in (store_of(project) / kind).glob("*.json"):
            with contextlib.suppress(FileNotFoundError):
                if subject.encode() in file.read_bytes():
                    file.unlink()


@contextlib.contextmanager
def at_stake(project: Project, subject: str) -> Iterator[None]:
    """While a run is under way, a mark suspends the proofs that rest on the subject.

    If gate dies, nobody knows what the run had seen. The mark then stays, and the next run withdraws them.
    """
    import fcntl  # late: a proved push does not come here

    folder = store_of(project) / "running"
    mark = folder / f"{subject}.{os.urandom(4).hex()}"
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # where nothing can be written, nothing can be withdrawn either
            folder.mkdir(parents=True, exist_ok=True)
            for old in folder.glob("*.*"):
                with contextlib.suppress(OSError), old.open() as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    withdraw(project, old.stem)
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


def _digest(key: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:40]


def _packages(project: Project, program: str, path: Sequence[str], folders: Sequence[str]) -> str:
    """A digest of what is installed: where pytest found its packages, and where the command would now."""
    places = [os.path.join(project.tree, folder) for folder in folders]
    on_path = (os.path.join(folder, program) for folder in path)
    found = next((os.path.realpath(os.path.dirname(file)) for file in on_path if os.path.isfile(file)), "/")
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
