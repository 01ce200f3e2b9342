"""The Git configuration of a scratch HOME."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

GIT_VARIABLES = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ASKPASS": "", "SSH_ASKPASS": "", "GIT_TERMINAL_PROMPT": "0"}

# Maintenance, gc and fsmonitor each leave a daemon behind, which races with the removal of a test's folder.
_DEFAULTS = """\
[user]
\tname = gate
\temail = gate@example.invalid
[maintenance]
\tauto = false
[gc]
\tauto = 0
[core]
\tfsmonitor = false
"""


def write_git_defaults(home: Path, trusted: Iterable[str] = ()) -> None:
    """The defaults go into the file of lowest rank, so that any setting that a test makes beats them.

    The empty ~/.gitconfig is there so that `git config --global` writes to it, as it would outside.
    """
    quoted = (path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") for path in trusted)
    trust = "".join(f'[safe]\n\tdirectory = "{path}"\n' for path in quoted)
    folder = home / ".config" / "git"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config").write_bytes(os.fsencode(_DEFAULTS + trust))
    (home / ".gitconfig").touch()
