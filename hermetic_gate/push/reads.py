"""Which ignored files a run read before it wrote them, and so depends on."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.jail.closing import close_in_background
from hermetic_gate.linux import inotify, libc
from hermetic_gate.observers.opens import MOST_WATCHES, bytecode_of
from hermetic_gate.project.files import walk
from hermetic_gate.push.ignored import is_cache, is_tools_own

_READ = inotify.IN_ACCESS | inotify.IN_CLOSE_NOWRITE
_WRITTEN = inotify.IN_MODIFY | inotify.IN_CREATE | inotify.IN_MOVED_TO


class Reads(NamedTuple):
    paths: list[str]
    is_complete: bool


class ReadWatch:
    """Made in gate, and begun where the command will run: an overlay reports only to a watch on itself."""

    def __init__(self, paths: Sequence[str]) -> None:
        """Raises OSError."""
        self._paths = paths
        self._events = inotify.create()
        self._table = os.memfd_create("watches")  # how the jail's init tells gate what each watch is on

    def begin(self, tree: Path) -> None:
        watched: dict[int, str] = {}
        is_complete = True
        for place, path, flags in self._places(tree):
            if len(watched) == MOST_WATCHES:
                is_complete = False
                break
            try:
                mask = _READ | _WRITTEN | flags
                watched[libc.inotify_add_watch(self._events, os.fsencode(place), mask)] = path
            except (FileNotFoundError, PermissionError):
                continue  # nor can a test read it
            except OSError:
                is_complete = False
        os.write(self._table, json.dumps([watched, is_complete]).encode() + b"\n")

    def reads(self) -> Reads:
        watched: dict[str, str] = {}
        is_complete = True
        for line in os.pread(self._table, os.fstat(self._table).st_size, 0).splitlines():
            more, is_whole = json.loads(line)
            watched |= more
            is_complete &= is_whole
        was_read_first: dict[str, bool] = {}
        for event in inotify.read_events(self._events):
            if event.mask & inotify.IN_Q_OVERFLOW:
                is_complete = False
            elif event.mask & (_READ | _WRITTEN) and not event.mask & inotify.IN_ISDIR:
                path = os.path.normpath(os.path.join(watched[str(event.watch)], event.name))
                source = re.sub(r"__pycache__/([^./]+)\.[^/]*pyc$", r"\1.py", path)
                was_read_first.setdefault(source, bool(event.mask & _READ))
        paths = [path for path, was_read in was_read_first.items() if was_read and not is_cache(path)]
        return Reads(sorted(paths), is_complete)

    def close(self) -> None:
        os.close(self._table)
        close_in_background(self._events)

    def _places(self, tree: Path) -> Iterator[tuple[str, str, int]]:
        """What to watch, the path that it stands for, and more flags. Python may read only a module's bytecode."""

        def is_watched(folder: str) -> bool:
            return os.path.basename(folder) == "__pycache__" or not is_tools_own(tree, folder)

        for path in self._paths:
            place = tree / path
            if not place.is_dir():
                yield str(place), path, inotify.IN_ONESHOT
            yield from ((compiled, path, inotify.IN_ONESHOT) for compiled in bytecode_of(str(place)))
        for path in self._paths:
            if (tree / path).is_dir():
                inner = (
                    each
                    for each, is_folder in walk(tree, path, is_watched)
                    if is_folder and not (tree / each).is_symlink()
                )
                yield from ((str(tree / folder), folder, 0) for folder in (path, *inner))
