"""Ask Git about the work tree, without changing anything in the repository."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class TreeState(NamedTuple):
    commit: str | None
    tree: str | None  # the commit's
    changed: frozenset[str]  # tracked paths that differ from the commit
    untracked: frozenset[str]  # and not ignored

    @property
    def dirty(self) -> bool:
        return bool(self.changed or self.untracked)


class StatusQuery:
    """`git status`, which runs while the caller does something else."""

    def __init__(self, tree: Path) -> None:
        options = (
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            "--untracked-files=all",
            "-z",
        )
        self._status = _start(tree, ["-c", "core.fsmonitor=", "status", "--ignore-submodules=none", *options])
        self._tree = _start(tree, ["rev-parse", "--quiet", "--verify", "HEAD^{tree}"])

    def answer(self) -> TreeState | None:
        """None if Git is missing or will not read the repository."""
        output, tree = _finish(self._status), _finish(self._tree)
        if output is None:
            return None
        commit, changed, untracked = None, set[str](), set[str]()
        for record in os.fsdecode(output).split("\0"):
            if record.startswith("# branch.oid ") and not record.endswith("(initial)"):
                commit = record.split()[2]
            elif fields := _FIELDS_BEFORE_PATH.get(record[:1]):
                (untracked if record[0] == "?" else changed).add(record.split(" ", fields)[-1])
        return TreeState(
            commit, tree.decode().strip() if tree else None, frozenset(changed), frozenset(untracked)
        )


def own_environment() -> dict[str, str]:
    """A hook's variables name another repository or index. Those that configure Git stay."""
    kept = ("GIT_CONFIG", "GIT_EXEC_PATH")
    environ = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(kept)
    }
    return environ | {"GIT_OPTIONAL_LOCKS": "0"}


def _start(folder: Path, arguments: list[str]) -> subprocess.Popen[bytes] | None:
    quiet = subprocess.DEVNULL
    try:
        return subprocess.Popen(
            ["git", *arguments],
            cwd=folder,
            env=own_environment(),
            stdin=quiet,
            stdout=subprocess.PIPE,
            stderr=quiet,
        )
    except OSError:
        return None


def _finish(process: subprocess.Popen[bytes] | None) -> bytes | None:
    output = process.communicate()[0] if process else None
    return output if process and process.returncode == 0 else None
