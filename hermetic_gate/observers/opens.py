"""Which of some files of the host anybody read while the command ran."""

import contextlib
import glob
import os
import sys
from collections.abc import Iterator, Sequence

from hermetic_gate.jail.closing import close_in_background

MOST_WATCHES = 4000  # all of the user's programs share the kernel's limit, which can be 8,192


def bytecode_of(path: str) -> Iterator[str]:
    """Python may read this in a module's place."""
    folder, name = os.path.split(path)
    if name.endswith(".py"):
        yield from glob.iglob(glob.escape(f"{folder}/__pycache__/{name[:-3]}") + ".*.pyc")


class Opens:
    def __init__(self, paths: Sequence[str]) -> None:
        self._fd: int | None = None
        self._watched: dict[int, list[str]] = {}
        self._is_complete = not paths
        if 0 < len(paths) <= MOST_WATCHES and sys.platform == "linux":
            with contextlib.suppress(OSError):
                self._begin(paths)
                self._is_complete = True

    def read(self, or_replaced: bool = True) -> list[str] | None:
        """None if not all could be watched."""
        if self._fd is None or not self._is_complete:
            return [] if self._is_complete else None
        from hermetic_gate.linux import inotify

        events = list(inotify.read_events(self._fd))
        if any(event.mask & inotify.IN_Q_OVERFLOW for event in events):
            return None
        # A watch also ends when its file is replaced, and what follows that is not seen.
        events = [event for event in events if or_replaced or not event.mask & inotify.IN_IGNORED]
        return sorted({path for event in events for path in self._watched[event.watch]})

    def close(self) -> None:
        if self._fd is not None:
            close_in_background(self._fd)

    def _begin(self, paths: Sequence[str]) -> None:
        from hermetic_gate.linux import inotify, libc  # late: they need Linux

        self._fd = inotify.create()
        mask = inotify.IN_ACCESS | inotify.IN_CLOSE_NOWRITE | inotify.IN_ONESHOT
        for path in paths:
            for file in (path, *bytecode_of(path)):
                with contextlib.suppress(FileNotFoundError):
                    watch = libc.inotify_add_watch(self._fd, os.fsencode(file), mask)
                    self._watched.setdefault(watch, []).append(path)
