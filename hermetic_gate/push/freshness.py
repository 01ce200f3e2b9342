"""Compare a work tree whose `git status` is clean with what a fresh checkout writes."""

import contextlib
import filecmp
import os
import stat
import struct
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.project.git import git, git_paths
from hermetic_gate.project.layout import common_git_dir
from hermetic_gate.push.ignored import Listed, Listing, ignored_in, is_cache, is_tools_own
from hermetic_gate.push.rules import ChangedDuringRun, Fresh, NotFresh

_SHARED_RULES = "--exclude-per-directory=.gitignore"  # not .git/info/exclude, nor the user's own
_SUBMODULE = 0o160000
_CONVERTING = ("filter", "ident", "working-tree-encoding")


class Survey(NamedTuple):
    """What lies beside the tracked files, as paths from the top of the work tree."""

    ignored: list[str]
    extra: NotFresh | None  # the first thing that the tests of the commit would not meet


def survey(tree: Path, listing: Listing, elsewhere: Collection[Path]) -> Survey:
    """Before the run, which may make and remove such things. What is judged `elsewhere` is passed over."""
    ignored: list[str] = []
    extra = None
    for inner in _repositories(tree, ""):
        found = [inner + path for path in ignored_in(tree / inner, _SHARED_RULES)]
        ignored += [path for path in found if tree / path not in elsewhere]
        expected = {*found, *(os.path.relpath(other, tree) for other in elsewhere)}
        for path in git_paths(tree / inner, "ls-files", "-z", "--others", "--directory", _SHARED_RULES):
            extra = extra or _first_extra(tree, inner + path.rstrip("/"), expected, listing)
    for path in ignored:
        extra = extra or _first_unlisted(tree, path, listing)
        if os.path.basename(path) == "__pycache__":
            extra = extra or _misleading_bytecode(tree, path)
    return Survey(ignored, extra)


def _repositories(tree: Path, inner: str) -> Iterator[str]:
    """The top, and each submodule that is checked out, as prefixes of paths."""
    yield inner
    if not (tree / inner / ".gitmodules").exists():
        return
    for row in git_paths(tree / inner, "ls-files", "-z", "--stage"):
        path = inner + row.partition("\t")[2]
        if row.startswith(f"{_SUBMODULE:o} ") and common_git_dir(tree / path):
            yield from _repositories(tree, f"{path}/")


def _first_extra(tree: Path, path: str, expected: Collection[str], listing: Listing) -> NotFresh | None:
    if path in expected or is_cache(path) or listing.names(path):
        return None
    if listing.patterns is None and is_tools_own(tree, path):
        return None
    names = _names_in(tree / path)
    if names is None:
        return NotFresh("ignored-locally", path)
    if not names:
        return NotFresh("empty-folder", path)
    return next(
        filter(None, (_first_extra(tree, f"{path}/{name}", expected, listing) for name in names)), None
    )


def _first_unlisted(tree: Path, path: str, listing: Listing) -> NotFresh | None:
    listed = listing.lists(path)
    if listed is Listed.WHOLE or is_cache(path):
        return None
    names = _names_in(tree / path) if listed is Listed.IN_PART else None
    if not names:
        return NotFresh("unlisted", path)
    return next(filter(None, (_first_unlisted(tree, f"{path}/{name}", listing) for name in names)), None)


def _misleading_bytecode(tree: Path, cache: str) -> NotFresh | None:
    """A folder that holds nothing else can still be imported. And Python tells an edit only by its second and size."""
    folder = os.path.dirname(cache)
    if folder and _names_in(tree / folder) == ["__pycache__"]:
        return NotFresh("empty-folder", folder)
    for name in _names_in(tree / cache) or ():
        with contextlib.suppress(OSError):
            compiled, source = tree / cache / name, os.stat(tree / folder / f"{name.partition('.')[0]}.py")
            stamp = struct.pack("<II", int(source.st_mtime) & 0xFFFFFFFF, source.st_size & 0xFFFFFFFF)
            if source.st_mtime > compiled.stat().st_mtime and compiled.read_bytes()[8:16] == stamp:
                return NotFresh("stale-bytecode", f"{cache}/{name}")
    return None


def _names_in(folder: Path) -> list[str] | None:
    try:
        return None if folder.is_symlink() else sorted(os.listdir(folder))
    except OSError:
        return None


def compare(
    tree: Path, began: float, inner: str = "", but: str | None = None
) -> Fresh | NotFresh | ChangedDuringRun:
    """After the run: each tracked file has the commit's mode and bytes, and has had them since `began`."""
    folder = tree / inner
    for row in git_paths(folder, "ls-files", "-z", "-v"):
        if not row.startswith("H"):
            return NotFresh("unwatched", inner + row[2:])
    files, resized = [], []
    for row in git_paths(folder, "ls-tree", "-z", "-r", "--long", "HEAD"):
        facts, _, path = row.partition("\t")
        mode, size = int(facts.split()[0], 8), facts.split()[3]
        if path == but:
            continue
        if mode == _SUBMODULE:
            if not isinstance(found := _compare_submodule(tree, began, inner + path), Fresh):
                return found
            continue
        status = os.lstat(os.path.join(folder, path))
        # An edit that was undone again leaves only its time. So does a checkout of another branch and back.
        if status.st_ctime > began:
            return ChangedDuringRun()
        if stat.S_IFMT(status.st_mode) != stat.S_IFMT(mode):
            return NotFresh("mode", inner + path)
        if stat.S_ISREG(mode):
            if (status.st_mode ^ mode) & stat.S_IXUSR:
                return NotFresh("mode", inner + path)
            files.append(path)
            if status.st_size != int(size):
                resized.append(path)
    differing = _first_written_otherwise(folder, _converted(folder, files, resized))
    return NotFresh("content", inner + differing) if differing else Fresh()


def _compare_submodule(tree: Path, began: float, path: str) -> Fresh | NotFresh | ChangedDuringRun:
    if common_git_dir(tree / path):
        return compare(tree, began, f"{path}/")
    names = _names_in(tree / path)
    return NotFresh("uncommitted", f"{path}/{names[0]}") if names else Fresh()


def _converted(folder: Path, files: Sequence[str], resized: Sequence[str]) -> set[str]:
    """The files that Git changes on the way in or out. Any other is its blob, or the status would show it."""
    converted = set(resized)
    settings = dict(each.partition("\n")[::2] for each in git_paths(folder, "config", "-z", "--list"))
    autocrlf = settings.get("core.autocrlf", "false").lower()
    if autocrlf not in ("false", "no", "off", "0", "input") or settings.get("core.eol") == "crlf":
        converted.update(files)
    said = git_paths(folder, "check-attr", "-z", "--all", "--stdin", input="\0".join(files))
    in_lfs = set()
    for path, attribute, value in zip(said[::3], said[1::3], said[2::3], strict=True):
        if (attribute in _CONVERTING and value != "unset") or (attribute, value) == ("eol", "crlf"):
            converted.add(path)
        if (attribute, value) == ("filter", "lfs"):
            in_lfs.add(path)
    return converted - in_lfs.intersection(resized)  # their blobs are digests of these very bytes


def _first_written_otherwise(folder: Path, paths: Collection[str]) -> str | None:
    if not paths:
        return None
    with scratch_folder(folder) as scratch:
        git(folder, "checkout-index", "-z", "--stdin", f"--prefix={scratch.tmp}/", input="\0".join(paths))
        for path in sorted(paths):
            if not filecmp.cmp(folder / path, scratch.tmp / path, shallow=False):
                return path
    return None
