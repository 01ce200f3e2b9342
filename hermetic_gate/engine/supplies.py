"""One short digest of what the caller and the host supply to a jail, apart from the tree.

Two runs with different digests may differ in their outcomes for a good reason. No value can be read from it.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from hermetic_gate.jail.environment import build_environment
from hermetic_gate.job import Job
from hermetic_gate.model.conditions import COLOUR_VARIABLES
from hermetic_gate.model.masking import is_credential_name

# What tells one terminal, shell, login or CI job from the next.
_NOISE = re.compile(
    r"""
      _.* | SHLVL | SHELL | (OLD)?PWD | PS[0-4] | R?PROMPT.* | HIST.* | (BASH|ZSH|FISH|NU)(_.*)? | FPATH | MAIL
    | (STARSHIP|ATUIN|MCFLY|DIRENV|POSH|P9K|FZF|CONDA_PROMPT)_.* | VIRTUAL_ENV_PROMPT | (MAN|INFO)PATH | LESS.*
    | TERM(INAL|INFO|INATOR|CAP)?(_.*)? | COLORTERM | COLORFGBG | CLICOLOR | LS_?COLORS | COLUMNS | LINES | S?TTY
    | WINDOW(ID|PATH)? | SHELL_(SESSION_ID|PID) | SECURITYSESSIONID | SESSIONNAME | INSIDE_EMACS | N?VIM.* | MYVIMRC
    | (VTE|KITTY|ALACRITTY|WEZTERM|GHOSTTY|KONSOLE|ITERM|TILIX|WARP|WT|XTERM|VSCODE|ZED|TMUX|BYOBU)_.* | ZELLIJ.*
    | (GNOME|GIO|GJS|GDK|GTK|KDE|DESKTOP|CHROME|ORIGINAL_XDG|MEMORY_PRESSURE|WSL|FNM)_.*
    | INVOCATION_ID | JOURNAL_STREAM | SYSTEMD_EXEC_PID | MANAGERPID | MOTD_SHOWN | HOSTNAME
    | (GITHUB|RUNNER|ACTIONS|CI|GITLAB|BUILDKITE|CIRCLE)_.* | BUILD_(ID|NUMBER|TAG|URL) | GATE_MACHINE_CLASS
    """,
    re.VERBOSE,
)
_OF_A_DESKTOP = re.compile(
    r"vscode|kitty|tmux|ssh-|wezterm|alacritty|zellij|nvim|dbus|/gate-[^/]*/run-", re.IGNORECASE
)
_TCP_LISTEN, _UNIX_LISTEN = "0A", "00010000"


def digest_of_supplies(job: Job) -> str:
    settings, root = job.settings, job.project.root
    environ = build_environment(job.environ, settings, Path(), {})
    home = Path(os.path.expanduser("~"))
    files = [*_dotenv_files(root), *_dotenv_files(job.project.cwd)]
    files += (home / name for name in settings.home_files)
    supplies = (
        sorted(_variables(environ).items()),
        list(_programs(environ.get("PATH", ""), root)),
        [(str(file), _content(file)) for file in sorted(set(files))],
        settings.git_config,
        settings.services,
        sorted(set(_servers(job))),
    )
    return hashlib.sha256(ascii(supplies).encode()).hexdigest()[:8]


def _variables(environ: Mapping[str, str]) -> dict[str, str]:
    """PATH counts by what it leads to, and a condition is recorded by itself."""
    return {
        name: value
        for name, value in environ.items()
        if name not in ("PATH", *COLOUR_VARIABLES)
        and (not _NOISE.fullmatch(name) or is_credential_name(name))
    }


def _programs(path: str, root: Path) -> Iterator[str]:
    """By their names, which two CI jobs share. A nested shell repeats folders, and an editor adds its own."""
    absolute = (each for each in path.split(os.pathsep) if os.path.isabs(each) and Path(each) != root)
    for folder in dict.fromkeys(
        os.path.realpath(each) for each in absolute if not _OF_A_DESKTOP.search(each)
    ):
        with contextlib.suppress(OSError):
            yield "/".join(sorted(name for name in os.listdir(folder) if name != "__pycache__"))


def _dotenv_files(folder: Path) -> Iterator[Path]:
    """Git ignores them as a rule, so the tree is as clean with one as without."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            is_one = name.startswith(".env") or name.endswith(".env")
            for file in (folder / name, folder / name / ".env") if is_one else (folder / name / ".env",):
                if os.path.isfile(file):
                    yield file


def _content(path: Path) -> object:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else sorted(os.listdir(path))
    except OSError:
        return None


def _servers(job: Job) -> Iterator[str]:
    """Those of the host that the command can reach without a grant."""
    is_jailed = job.settings.isolation == "namespaces"
    if not is_jailed:
        for fields in (*_table("tcp"), *_table("tcp6")):
            if fields[3] == _TCP_LISTEN:
                yield fields[1]
    shown = (*job.settings.expose, *job.settings.writable) if is_jailed else ("/",)
    for fields in _table("unix") if shown else ():
        path = " ".join(fields[7:])
        if fields[3] == _UNIX_LISTEN and path.startswith(shown) and not _OF_A_DESKTOP.search(path):
            yield path


def _table(name: str) -> list[list[str]]:
    try:
        lines = Path("/proc/net", name).read_text(errors="replace").splitlines()[1:]
    except OSError:
        return []
    return [fields for line in lines if len(fields := line.split()) > 3]
