"""Bring the work tree's ignored files into a commit's copy, so that nothing done there reaches the real ones."""

import contextlib
import os
import shutil
import stat
from collections.abc import Collection
from pathlib import Path

from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.jail.view import Bind, Mount, Overlay
from hermetic_gate.project.files import walk
from hermetic_gate.push.ignored import PYTEST_SETTINGS, Listed, Listing, is_in_python_environment

# These remember the work tree's own code, or an earlier run.
_NOT_CARRIED = {"__pycache__", ".pytest_cache", ".gate", ".git"}
_NOT_CARRIED |= {".testmondata", ".testmondata-shm", ".testmondata-wal"}
_COPIED_FILES, _COPIED_BYTES = 300, 32 << 20  # a copy, unlike a mount, can be removed and renamed
_BLOCK = 4096
# The user may be rebuilding these files at this moment.
_GONE = (FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError)


class Carrier:
    """Paths are relative to the top of the work tree."""

    def __init__(
        self, tree: Path, copy: Path, listing: Listing, stamps: Collection[str], stack: contextlib.ExitStack
    ) -> None:
        self.carried: list[str] = []
        self._tree = tree
        self._copy = copy
        self._listing = listing
        self._stamps = stamps
        self._stack = stack
        self._room = shutil.disk_usage(copy).free // 2  # the jail's /tmp is on the same disk

    def with_mounts(self, ignored: Collection[str]) -> list[Mount]:
        """What is large, or does not fit, is mounted."""
        mounts: list[Mount] = []
        for path in self._choose(ignored):
            source, target = self._tree / path, self._copy / path
            with contextlib.suppress(*_GONE):
                size = _size(source, _COPIED_FILES)
                if source.is_symlink() or (size is not None and size <= min(_COPIED_BYTES, self._room)):
                    self._room -= size or 0
                    self._copy_to(target, path)
                elif source.is_dir():
                    target.mkdir()
                    stamps = [self._tree / each for each in self._stamps if each.startswith(f"{path}/")]
                    mounts.append(Overlay(source, tuple(stamps)))
                else:
                    target.touch()
                    mounts.append(Bind(source))
        return mounts

    def without_mounts(self, ignored: Collection[str]) -> None:
        """All is copied but Python's environments, whose programs lead back to the real ones by their paths."""
        for path in self._choose(ignored):
            source, target = self._tree / path, self._copy / path
            with contextlib.suppress(*_GONE):
                if source.is_dir() and is_in_python_environment(self._tree, path):
                    target.symlink_to(source)
                elif (size := _size(source) or 0) <= self._room:
                    self._room -= size
                    self._copy_to(target, path)
                else:
                    elsewhere = self._stack.enter_context(scratch_folder(self._tree, room=size))
                    self._copy_to(elsewhere.tmp / source.name, path)
                    target.symlink_to(elsewhere.tmp / source.name)

    def _choose(self, ignored: Collection[str]) -> list[str]:
        """Files first: they need the room more, as a mounted one cannot be written."""
        for path in ignored:
            with contextlib.suppress(*_GONE):
                self._consider(path)
        return sorted(self.carried, key=lambda path: os.path.isdir(self._tree / path))

    def _consider(self, path: str) -> None:
        source, target = self._tree / path, self._copy / path
        listed = self._listing.lists(path)
        if listed is Listed.NO or not _NOT_CARRIED.isdisjoint(path.split("/")) or self._is_history(path):
            return
        if source.name in PYTEST_SETTINGS and not self._listing.names(path):
            return
        if os.path.realpath(target.parent) != str(target.parent):
            return
        is_taken = os.path.lexists(target)  # where the commit has something, the commit wins
        if listed is Listed.WHOLE and not is_taken:
            target.parent.mkdir(parents=True, exist_ok=True)
            self.carried.append(path)
        elif source.is_dir() and not source.is_symlink() and (target.is_dir() or not is_taken):
            for name in os.listdir(source):
                with contextlib.suppress(*_GONE):
                    self._consider(f"{path}/{name}")

    def _is_history(self, path: str) -> bool:
        """A stamp, or pytest's cache under whatever name."""
        parent, name = os.path.split(f"{self._tree}/{path}")
        is_pytests = name == "v" and os.path.isdir(f"{parent}/v/cache")
        return path in self._stamps or (is_pytests and os.path.exists(f"{parent}/CACHEDIR.TAG"))

    def _copy_to(self, target: Path, path: str) -> None:
        """Unlike copytree, this passes over what has gone and stops at a full disk."""
        source = self._tree / path
        mode = source.lstat().st_mode
        if stat.S_ISDIR(mode):
            target.mkdir()
            for name in os.listdir(source):
                if not self._is_history(f"{path}/{name}"):
                    with contextlib.suppress(*_GONE):
                        self._copy_to(target / name, f"{path}/{name}")
            shutil.copystat(source, target)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy2(source, target, follow_symlinks=False)


def _size(source: Path, most_entries: int | None = None) -> int | None:
    """The room that a copy takes, or None if there are too many entries."""
    size = source.lstat().st_size
    if source.is_symlink():
        return size
    for count, (path, _) in enumerate(walk(source), start=1):
        if most_entries is not None and count > most_entries:
            return None
        with contextlib.suppress(*_GONE):
            size += max(os.lstat(source / path).st_size, _BLOCK)
    return size
