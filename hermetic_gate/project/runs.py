"""The folders that runs are stored in."""

import contextlib
import fcntl
import itertools
import os
import shutil
import time
from pathlib import Path

from hermetic_gate.model import events
from hermetic_gate.model.errors import UsageError, nearest
from hermetic_gate.model.ledger import Ledger

EVENTS = "events.jsonl"
OUTPUT = "output.log"
RESULT = "result.json"
JUNIT = "junit.xml"
REPORT = "report.html"


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"


def state_folder(root: Path) -> Path:
    """`.gate`, made if it is missing. Raises OSError."""
    _make_ignored(root / ".gate")
    return root / ".gate"


def make_run_folder(root: Path, run_id: str, chosen: Path | None, is_latest: bool = True) -> Path:
    """Make the folder and point `.gate/latest` at it. Raises OSError."""
    state = root / ".gate"
    folder = chosen or state / "runs" / run_id
    if chosen is None:
        _make_ignored(state)
        folder.mkdir(parents=True, exist_ok=True)
    elif not chosen.is_dir():
        _make_ignored(chosen)
    for stale in (RESULT, JUNIT, REPORT):
        (folder / stale).unlink(missing_ok=True)
    if not is_latest:
        return folder
    with contextlib.suppress(OSError):  # results kept elsewhere need no writable checkout
        _make_ignored(state)
        link = state / f"latest-{run_id}"
        link.symlink_to(folder.relative_to(state) if chosen is None else folder)
        link.replace(state / "latest")
    return folder


def set_aside_strangers(folder: Path) -> list[str]:
    """Rename the files that a run would overwrite, unless a run wrote them. Raises OSError."""
    if (folder / EVENTS).exists():
        return []
    kept = []
    for name in (OUTPUT, RESULT, JUNIT, REPORT):
        if (folder / name).is_file():
            names = (f"{name}.before-gate{number or ''}" for number in itertools.count())
            kept.append(next(each for each in names if not os.path.lexists(folder / each)))
            (folder / name).rename(folder / kept[-1])
    return kept


def _make_ignored(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.exists() or not ignore.stat().st_size:
        ignore.write_text("*\n")


def is_live(folder: Path) -> bool:
    """Whether a gate is writing to this folder: it holds a lock on the events."""
    try:
        with (folder / EVENTS).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def prune(root: Path, keep: int) -> None:
    with contextlib.suppress(OSError):  # another run may be pruning too
        folders = sorted((root / ".gate" / "runs").iterdir(), key=lambda folder: folder.stat().st_mtime_ns)
        latest = (root / ".gate" / "latest").resolve()
        for folder in folders[:-keep]:
            if folder.resolve() != latest and not is_live(folder):
                shutil.rmtree(folder, ignore_errors=True)


def find_run(root: Path, name: str | None) -> Path:
    """The folder of a run, given its id, a unique start of its id, its folder, or nothing for the latest."""
    runs = root / ".gate" / "runs"
    if name is None or (name == "latest" and not os.path.exists(name)):
        if not (root / ".gate" / "latest" / EVENTS).is_file():
            raise UsageError(f"no run is stored in {root / '.gate'}; make one with `gate run`")
        return root / ".gate" / "latest"
    if os.path.isfile(Path(name, EVENTS)):
        return Path(name).absolute()
    known = sorted(folder.name for folder in runs.glob("*"))
    matches = [run_id for run_id in known if run_id.startswith(name)]
    if len(matches) == 1:
        return runs / matches[0]
    if matches:
        raise UsageError(f"{name!r} could be any of these runs: {', '.join(matches)}")
    hint = f"; the nearest id is {nearest(name, known)}" if known else ""
    raise UsageError(f"{name!r} is neither a run's id nor a folder that holds {EVENTS}{hint}")


def load_run(folder: Path) -> Ledger:
    """Read a run's events. A line that cannot be read is reported, and loses no other."""
    ledger, file = Ledger(), folder / EVENTS
    unreadable = []
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, start=1):
                try:
                    ledger.add(*events.decode(line))
                except ValueError:
                    unreadable += [number] if line.strip() else []
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    if ledger.started is None:
        raise UsageError(f"{file} does not hold the start of a run")
    if ledger.started.schema > events.SCHEMA:
        raise UsageError(
            f"{file} was written by gate {ledger.started.version}, in a newer format; upgrade gate"
        )
    if unreadable:
        reason = (
            f"{len(unreadable)} of the lines of {EVENTS} cannot be read; the first is line {unreadable[0]}"
        )
        ledger.add(events.GuaranteeMissing("record", reason), 0)
    return ledger
