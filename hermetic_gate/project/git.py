"""Ask Git about the work tree, without changing anything in the repository."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class TreeState(NamedTuple):
    commit: str | None
    changed: frozenset[str]  # tracked paths that differ from the commit
    untracked: frozenset[str]  # and not ignored

    @property
    def dirty(self) -> bool:
        return bool(self.changed or self.untracked)


class StatusQuery:
    """`git status`, which runs while the caller does something else."""

    def __init__(self, tree: Path) -> None:
        # A hook's variables name another repository or index. Those that configure Git stay.
        environ = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(("GIT_CONFIG", "GIT_EXEC_PATH"))
        }
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=", "status"]
        command += [
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            "--untracked-files=all",
            "-z",
        ]
        self._process: subprocess.Popen[bytes] | None
        try:
            self._process = subprocess.Popen(
                command,
                cwd=tree,
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        except OSError:
            self._process = None

    def answer(self) -> TreeState | None:
        """None if Git is missing or will not read the repository."""
        if self._process is None:
            return None
        output, _ = self._process.communicate()
        if self._process.returncode != 0:
            return None
        commit, changed, untracked = None, set[str](), set[str]()
        for record in os.fsdecode(output).split("\0"):
            if record.startswith("# branch.oid ") and not record.endswith("(initial)"):
                commit = record.split()[2]
            elif fields := _FIELDS_BEFORE_PATH.get(record[:1]):
                (untracked if record[0] == "?" else changed).add(record.split(" ", fields)[-1])
        return TreeState(commit, frozenset(changed), frozenset(untracked))
