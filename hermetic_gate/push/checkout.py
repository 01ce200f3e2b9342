"""Write a commit out, to be shown at the work tree's own path. The user's files and index are only read.

The copy has a Git directory of its own, with just a HEAD and an index. Like a linked worktree's, it
takes everything else from the real one, but the real one does not know of it.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from hermetic_gate.jail.filesystem import GATE_FOLDER
from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.jail.view import Bind, Checkout, File, Mount, Overlay
from hermetic_gate.model.errors import Refusal
from hermetic_gate.project.layout import Project, common_git_dir
from hermetic_gate.push.repository import Commit, GitFailed, git, need_git

OLDEST_GIT, OLDEST_GIT_TO_MERGE = (2, 34), (2, 38)  # 2.31 misses some ignored files

_WHOLE_AND_QUIET = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
)
_NOT_CARRIED = {"__pycache__", ".pytest_cache", ".gate", ".git"}  # these remember the work tree's own code
_COPIED_FILES, _COPIED_BYTES = 300, 32 << 20  # a copy, unlike a mount, can be removed and renamed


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


@contextlib.contextmanager
def written_out(project: Project, commit: Commit) -> Iterator[Checkout]:
    need_git(project, OLDEST_GIT, "testing a commit")
    common = common_git_dir(project.tree)
    assert common is not None
    with scratch_folder(project.tree) as scratch:
        folder = scratch.path / "tree"
        mounts: list[Mount] = [Bind(project.tree, writable=True, source=folder)]
        try:
            _write(project.tree, folder, common, commit.id, mounts)
        except (OSError, GitFailed) as error:
            remedy = "Check the space in TMPDIR, and that every object of the commit is fetched."
            raise Refusal(f"{commit.id[:12]} cannot be written out: {error}", remedy) from None
        yield Checkout(folder, commit.id, commit.tree, mounts)


def _write(real: Path, copy: Path, common: Path, commit: str, mounts: list[Mount]) -> None:
    """For the repository, and then for each of its submodules."""
    git_dir = copy / ".git"
    git_dir.mkdir(parents=True)
    (git_dir / "HEAD").write_text(f"{commit}\n")
    (git_dir / "commondir").write_bytes(os.fsencode(f"{common}\n"))
    here = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(copy)}
    options = [word for setting in (*_WHOLE_AND_QUIET, "checkout.workers=0") for word in ("-c", setting)]
    git(copy, *options, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit, env=here)

    inside = GATE_FOLDER / "git" / str(len(mounts))  # its own path may be under the copy
    mounts += [Bind(inside, source=common), Bind(real / ".git", source=git_dir)]
    mounts.append(File(real / ".git" / "commondir", os.fsencode(f"{inside}\n")))
    carried = [path for path in _ignored(real) if _carry(real, copy, path, mounts)]
    if carried and (exclude := common / "info" / "exclude").is_file():
        # They may be ignored by the user's own configuration, which the jail does not have.
        lines = "".join(
            "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) + "\n" for path in carried if "\n" not in path
        )
        mounts.append(File(inside / "info" / "exclude", exclude.read_bytes() + os.fsencode(f"\n{lines}")))

    for path, recorded in _submodules(copy, here):
        if source := _submodule_repository(real, copy, common, path):
            if "missing" in git(
                source,
                "cat-file",
                "--batch-check",
                input=recorded,
                env={"GIT_DIR": str(source), "GIT_WORK_TREE": str(copy)},
            ):
                remedy = f"Fetch it: git -C {path} fetch"
                raise Refusal(
                    f"the submodule {path} does not have its recorded commit {recorded[:12]}", remedy
                )
            _write(real / path, copy / path, source, recorded, mounts)


def _ignored(real: Path) -> list[str]:
    if common_git_dir(real) is None:
        return []
    listed = git(real, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").split(
        "\0"
    )
    paths = sorted(path.rstrip("/") for path in listed if path)
    parents = {os.path.dirname(path) for path in paths}  # listed only because all that is in them is
    return [path for path in paths if path not in parents and _NOT_CARRIED.isdisjoint(path.split("/"))]


def _carry(real: Path, copy: Path, path: str, mounts: list[Mount]) -> bool:
    """Where the commit has something at the same path, the commit wins."""
    source, target = real / path, copy / path
    is_folder = source.is_dir() and not source.is_symlink()
    if os.path.realpath(target.parent) != str(target.parent):
        return False
    if os.path.lexists(target):
        names = os.listdir(source) if is_folder and target.is_dir() else []
        return True in [
            _carry(real, copy, f"{path}/{name}", mounts) for name in names if name not in _NOT_CARRIED
        ]
    # The user may be rebuilding these at this moment.
    with contextlib.suppress(
        FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError, shutil.Error
    ):
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_folder and _is_small(source):
            shutil.copytree(source, target, symlinks=True)
        elif is_folder:
            target.mkdir()
            mounts.append(Overlay(source))
        elif source.is_symlink() or (source.is_file() and source.stat().st_size <= _COPIED_BYTES):
            shutil.copy2(source, target, follow_symlinks=False)
        elif source.is_file():
            target.touch()
            mounts.append(Bind(source))
    return os.path.lexists(target)


def _is_small(folder: Path) -> bool:
    count = size = 0
    for parent, folders, files in os.walk(folder):
        count += len(folders) + len(files)
        if count > _COPIED_FILES:
            return False
        size += sum(os.lstat(os.path.join(parent, name)).st_size for name in files)
    return size <= _COPIED_BYTES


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
