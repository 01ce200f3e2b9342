"""The files to watch during a run, since a proof depends on whether they are read."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hermetic_gate.job import Job
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.observers.opens import MOST_WATCHES
from hermetic_gate.project.files import walk
from hermetic_gate.project.git import git_paths
from hermetic_gate.project.layout import common_git_dir
from hermetic_gate.project.tree_under_test import TreeUnderTest
from hermetic_gate.push import builds, home_files, rules
from hermetic_gate.push.family import Family
from hermetic_gate.push.ignored import is_tools_own, may_be_built
from hermetic_gate.push.stamps import read_script


class Watch:
    def __init__(
        self, job: Job, family: Family | None, in_home: Sequence[str], ignored: Sequence[str]
    ) -> None:
        """`in_home` are the paths of `home-files`, and `ignored` those of the work tree."""
        self._top = job.checkout.folder if job.checkout else job.project.tree
        self._not_the_commits = _not_the_commits(job)
        self._of_family: list[str] = []
        self._used_unseen: set[str] = set()
        if family:
            self._used_unseen = _copied_to_home(job, family, in_home) | _built_earlier(job, family, ignored)
        # A read through an overlay is not reported on the file under it.
        has_overlay = any(each.kind == "file" for each in job.settings.conditions)
        self._knows_family = family is not None and not has_overlay
        if family and self._knows_family:
            paths = [*family.loose, *filter(None, [family.register])]
            self._knows_family = len(paths) + len(self._not_the_commits) <= MOST_WATCHES
            paths = paths if self._knows_family else []
            self._of_family = [file for path in paths if os.path.exists(file := f"{self._top}/{path}")]

    @property
    def files(self) -> list[str]:
        return [*self._not_the_commits, *self._of_family]

    def read_of_family(self, ledger: Ledger) -> list[str] | None:
        """From the top of the work tree. None if that is not known."""
        read = _read_in(ledger)
        if read is None or not self._knows_family:
            return None
        seen = {os.path.relpath(file, self._top) for file in self._of_family if file in read}
        return sorted(seen | self._used_unseen)

    def read_of_work_trees(self, ledger: Ledger) -> list[rules.ReadWorkTree]:
        read = _read_in(ledger)
        if read is None:
            return [rules.ReadWorkTree(None)] if self._not_the_commits else []
        return [rules.ReadWorkTree(file) for file in self._not_the_commits if file in read]


def _read_in(ledger: Ledger) -> set[str] | None:
    rounds = [each.read for each in ledger.command_ends]
    return None if None in rounds else {file for files in rounds for file in files or ()}


def _copied_to_home(job: Job, family: Family, in_home: Sequence[str]) -> set[str]:
    """gate reads these before the watch begins."""
    tested = TreeUnderTest(job.project.tree, job.checkout.folder if job.checkout else None)
    copied = {inner for _, real in home_files.sources(in_home) if (inner := tested.inner(real))}
    paths = [*family.loose, *filter(None, [family.register])]
    return {path for path in paths if any(map(Path(path).is_relative_to, copied))}


def _built_earlier(job: Job, family: Family, ignored: Sequence[str]) -> set[str]:
    """The files of a commit's copy are newer than any output, so there a build reads them."""
    tree, cwd = job.project.tree, job.project.cwd
    if job.checkout or not family.loose:
        return set()
    if not job.settings.writable and not any(may_be_built(tree, path) for path in ignored):
        return set()
    patterns = builds.judged_by_time(job.settings.command, lambda name: read_script(cwd / name))
    return {path for path in family.loose if builds.is_among(os.path.relpath(tree / path, cwd), patterns)}


def _not_the_commits(job: Job) -> list[str]:
    """Without namespaces the work trees stay in reach, by an editable install or a path in a build."""
    if job.checkout is None or job.settings.isolation == "namespaces":
        return []
    trees = [tree for tree in job.checkout.other_trees if common_git_dir(tree)]
    return [file for tree in trees for file in _differing_in(tree, job.checkout.commit, trees)]


def _differing_in(tree: Path, commit: str, trees: Sequence[Path]) -> Iterator[str]:
    changed = git_paths(
        tree, "diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", commit, "--"
    )
    untracked = git_paths(tree, "ls-files", "-z", "--others", "--exclude-standard")
    for path in (*changed, *(each for each in untracked if not is_tools_own(tree, each))):
        if os.path.isfile(tree / path):
            yield f"{tree}/{path}"
        elif os.path.isdir(tree / path) and tree / path not in trees:  # a submodule
            inner = walk(tree, path, enters=lambda folder: not is_tools_own(tree, folder))
            yield from (f"{tree}/{each}" for each, is_folder in inner if not is_folder)
