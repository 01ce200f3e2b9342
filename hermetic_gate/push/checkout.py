"""Write a commit out, to be shown at the work tree's own path. The user's files and index are only read.

The copy has a Git directory of its own, with just a HEAD and an index. Like a linked worktree's, it
takes everything else from the real one, but the real one does not know of it.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.jail.filesystem import GATE_FOLDER
from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.jail.view import Bind, Checkout, File, Mount
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.settings import Settings
from hermetic_gate.project.git import GitFailed, git
from hermetic_gate.project.layout import Project, common_git_dir, other_work_trees
from hermetic_gate.push import filters
from hermetic_gate.push.carrying import Carrier
from hermetic_gate.push.ignored import Listing, ignored_in
from hermetic_gate.push.repository import Commit, need_git
from hermetic_gate.push.stamps import Stamps

OLDEST_GIT, OLDEST_GIT_TO_MERGE = (2, 34), (2, 38)  # 2.31 misses some ignored files

_WHOLE_AND_QUIET = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
)


def merged(project: Project, commit: Commit, onto: Commit) -> Commit:
    """The merge is a commit that no ref points to."""
    need_git(project, OLDEST_GIT_TO_MERGE, "--onto")
    try:
        tree = git(project.tree, "merge-tree", "--write-tree", "--name-only", onto.id, commit.id).split()[0]
    except GitFailed as failure:
        if failure.status == 1 and failure.output:
            paths = ", ".join(failure.output.partition("\n\n")[0].splitlines()[1:6])
            cause = f"{commit.id[:12]} conflicts with {onto.id[:12]} in {paths}"
            raise Refusal(cause, "Rebase or merge, resolve the conflict, and try again.") from None
        raise Refusal(str(failure), "--onto needs a common ancestor; a shallow clone may lack it.") from None
    if git(project.tree, "merge-base", onto.id, commit.id).strip() == onto.id:
        return commit
    parts = {"NAME": "gate", "EMAIL": "gate@example.invalid"}
    identity = {
        f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()
    }
    arguments = ("--no-gpg-sign", "-p", onto.id, "-p", commit.id, "-m", "Merge, for gate run --onto", tree)
    return Commit(git(project.tree, "commit-tree", *arguments, env=identity).strip(), tree)


class _Repository(NamedTuple):
    prefix: str  # of its paths: empty, or a submodule's
    common: Path
    inside: Path  # where the jail has `common`


class Copy:
    """First the tracked files, whose settings then say which of the ignored ones join them."""

    def __init__(self, project: Project, commit: Commit, stack: contextlib.ExitStack) -> None:
        need_git(project, OLDEST_GIT, "testing a commit")
        common = common_git_dir(project.tree)
        assert common is not None
        self.folder = stack.enter_context(scratch_folder(project.tree)).path / "tree"
        self.root = self.folder / project.root.relative_to(project.tree)
        self.carried: list[str] = []
        self._project = project
        self._commit = commit
        self._stack = stack
        self._mounts: list[Mount] = [Bind(project.tree, writable=True, source=self.folder)]
        self._repositories: list[_Repository] = []
        self._filters: list[tuple[str, str]] = []
        with self._refusing():
            self._write("", common, commit.id)
            self._ignored = [
                each.prefix + path
                for each in self._repositories
                for path in ignored_in(project.tree / each.prefix)
            ]

    def borrow(self, names: Sequence[str]) -> list[str]:
        """Take those of these files of the project's root that Git ignores. Returns them."""
        paths = [os.path.relpath(self._project.root / name, self._project.tree) for name in names]
        carrier = Carrier(self._project.tree, self.folder, Listing(None), (), self._stack)
        with self._refusing():
            carrier.without_mounts([path for path in paths if path in self._ignored])
        self.carried += carrier.carried
        return carrier.carried

    def is_only_ignored(self, name: str) -> bool:
        """Whether this file of the project's root is one that Git ignores, and the commit lacks."""
        file, tree = self._project.root / name, self._project.tree
        is_ignored = any(file.is_relative_to(tree / each) for each in self._ignored)
        return is_ignored and file.exists() and not self.has(file)

    def has(self, path: Path) -> bool:
        """`path` is where the work tree would have it."""
        tree = self._project.tree
        return path.is_relative_to(tree) and os.path.lexists(self.folder / path.relative_to(tree))

    def lacks(self, path: Path) -> bool:
        """Whether it is a path of the work tree that the commit's tests will not find."""
        tree = self._project.tree
        is_carried = any(path.is_relative_to(tree / each) for each in self.carried)
        return path.is_relative_to(tree) and not is_carried and not self.has(path)

    def finish(self, settings: Settings, cwd: Path) -> Checkout:
        tree, others = self._project.tree, other_work_trees(self._project.tree)
        with self._refusing():
            stamps = Stamps(tree, cwd, settings.command, makefiles_in=self.folder).find()
            carrier = Carrier(
                tree, self.folder, Listing.of(self._project, settings.ignored), stamps, self._stack
            )
            ignored = [path for path in self._ignored if tree / path not in others]
            if settings.isolation == "namespaces":
                self._mounts += carrier.with_mounts(ignored)
                for repository in self._repositories:
                    filters.link_keys(
                        self.folder / repository.prefix / ".git", repository.common, repository.inside
                    )
            else:
                carrier.without_mounts(ignored)
                others.append(tree)
            self.carried += carrier.carried
            for repository in self._repositories:
                self._keep_ignored(repository)
        return Checkout(
            self.folder,
            self._commit.id,
            self._commit.tree,
            self._mounts,
            other_trees=others,
            filters=self._filters,
        )

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, GitFailed) as error:
            remedy = "Check the space in TMPDIR, and that every object of the commit is fetched."
            raise Refusal(f"{self._commit.id[:12]} cannot be written out: {error}", remedy) from None

    def _write(self, prefix: str, common: Path, commit: str) -> None:
        """For the repository, and then for each of its submodules."""
        real, copy = self._project.tree / prefix, self.folder / prefix
        git_dir = copy / ".git"
        git_dir.mkdir(parents=True)
        (git_dir / "commondir").write_bytes(os.fsencode(f"{common}\n"))
        here = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(copy)}
        options = [word for setting in (*_WHOLE_AND_QUIET, "checkout.workers=0") for word in ("-c", setting)]
        if (common / "reftable").is_dir():  # HEAD is in a table, and its file only marks a Git directory
            (git_dir / "HEAD").write_text("ref: refs/heads/.invalid\n")
            (git_dir / "reftable").mkdir()
            git(copy, *options, "update-ref", "--no-deref", "HEAD", commit, env=here)
        else:
            (git_dir / "HEAD").write_text(f"{commit}\n")
        filters.link_keys(git_dir, common, common)
        try:
            git(copy, *options, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit, env=here)
        except GitFailed as failure:
            if "filter" not in failure.errors:
                raise
            cause = f"{commit[:12]} cannot be written out, because a filter of Git's failed: {failure.errors}"
            raise Refusal(cause, "A checkout of it needs that filter too; `gate doctor` checks it.") from None
        in_use = filters.settings_in_use(copy, here)
        self._filters += in_use.items()
        if filters.has_lfs(in_use):  # whose own settings may have left pointers to files that are at hand
            git(copy, *options, "lfs", "checkout", env=here)

        inside = GATE_FOLDER / "git" / str(len(self._mounts))  # its own path may be under the copy
        self._repositories.append(_Repository(prefix, common, inside))
        self._mounts += [Bind(inside, source=common), Bind(real / ".git", source=git_dir)]
        self._mounts.append(File(real / ".git" / "commondir", os.fsencode(f"{inside}\n")))

        for path, recorded in _submodules(copy, here):
            if source := _submodule_repository(real, copy, common, path):
                there = {"GIT_DIR": str(source), "GIT_WORK_TREE": str(copy)}
                if "missing" in git(source, "cat-file", "--batch-check", input=recorded, env=there):
                    cause = f"the submodule {path} does not have its recorded commit {recorded[:12]}"
                    raise Refusal(cause, f"Fetch it: git -C {prefix}{path} fetch")
                self._write(f"{prefix}{path}/", source, recorded)

    def _keep_ignored(self, repository: _Repository) -> None:
        """What was carried may be ignored by the user's own configuration, which the jail does not have."""
        prefix, exclude = repository.prefix, repository.common / "info" / "exclude"
        paths = [path.removeprefix(prefix) for path in self.carried if path.startswith(prefix)]
        if paths and exclude.is_file():
            lines = [re.sub(r"([\\*?\[ ])", r"\\\1", f"\n/{path}") for path in paths if "\n" not in path]
            content = exclude.read_bytes() + os.fsencode("".join(lines))
            self._mounts.append(File(repository.inside / "info" / "exclude", content))


def _submodules(copy: Path, here: dict[str, str]) -> list[tuple[str, str]]:
    if not (copy / ".gitmodules").exists():
        return []
    rows = git(copy, "ls-files", "-z", "--stage", env=here).split("\0")
    return [(row.partition("\t")[2], row.split()[1]) for row in rows if row.startswith("160000 ")]


def _submodule_repository(real: Path, copy: Path, common: Path, path: str) -> Path | None:
    """None for one that was never initialised: it stays empty, as in the work tree."""
    if checked_out := common_git_dir(real / path):
        return checked_out
    settings = git(copy, "config", "--null", "--file", ".gitmodules", "--list").split("\0")
    names = [
        match[1]
        for each in settings
        if (match := re.fullmatch(rf"submodule\.(.*)\.path\n{re.escape(path)}", each))
    ]
    return next((folder for name in names if (folder := common / "modules" / name).is_dir()), None)
