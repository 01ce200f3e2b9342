"""Carry the private files to the jobs and back, so that the command's other steps find what they would in one jail."""

import contextlib
import filecmp
import os
import stat
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from hermetic_gate.jail.further import private_files, share_files
from hermetic_gate.jail.scratch import Scratch

State = dict[str, tuple[int, int]]  # each file's time and size


class Exchange:
    """Its methods raise OSError."""

    def __init__(self, first: Scratch, further: Sequence[Scratch], but: Collection[str]) -> None:
        self._first = first
        self._further = further
        self._but = but
        self._handed_out: list[State] = []
        self._gathered: State = {}

    def hand_out(self) -> None:
        gone = self._gathered.keys() - self._state_of(self._first).keys()
        for own in self._further:
            _remove(own, gone)
            share_files(self._first, own, self._but)
        self._handed_out = list(map(self._state_of, self._further))

    def gather(self) -> list[Path]:
        """Returns the files that several jobs wrote differently. Each holds the last job's version alone."""
        versions: dict[str, list[Path]] = {}
        gone: set[str] = set()
        for own, before in zip(self._further, self._handed_out, strict=True):
            now = self._state_of(own)
            gone |= before.keys() - now.keys()
            for path, _ in now.items() - before.items():
                versions.setdefault(path, []).append(own.path / path)
            share_files(own, self._first, self._but)
        self._gathered = self._state_of(self._first)
        _remove(self._first, gone - versions.keys())
        disputed = (self._first.path / path for path, files in versions.items() if _differ(files))
        return [file for file in disputed if not file.is_relative_to(self._first.home / ".cache")]

    def _state_of(self, scratch: Scratch) -> State:
        state = {}
        for path in private_files(scratch, self._but):
            with contextlib.suppress(OSError):  # another step of the command is at work on it
                status = (scratch.path / path).lstat()
                if stat.S_ISREG(status.st_mode):
                    state[path] = (status.st_mtime_ns, status.st_size)
        return state


def _differ(files: Sequence[Path]) -> bool:
    try:
        return not all(filecmp.cmp(files[0], other, shallow=False) for other in files[1:])
    except (FileNotFoundError, PermissionError):
        return True


def _remove(scratch: Scratch, paths: Iterable[str]) -> None:
    for file in (scratch.path / path for path in paths):
        if os.path.realpath(file.parent) == str(file.parent):  # a link may lead to the real home
            with contextlib.suppress(OSError):
                file.unlink()
