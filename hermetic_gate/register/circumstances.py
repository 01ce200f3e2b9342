"""What a run was given, apart from the tree. A test that passes once it is given more is not flaky."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.model.verdict import Result

_SETTINGS = ("services", "home-files", "git-config", "ignored", "timeout", "kill-strays", "jobs", "split")
# Of pytest's arguments, those that only choose tests or change what is printed.
_CHOOSES_OR_PRINTS = re.compile(
    r"-[qvxl]+|-r\w+|-k.+|--(quiet|verbose|exitfirst|showlocals|no-header|lf|ff|last-failed|failed-first)"
    r"|--(tb|color|durations|maxfail|deselect|junit-?xml)=.*"
    r"|(?!-)(.*::.*|(.*/)?(test_[^/]*\.py|[^/]*_test\.py|tests?/?))"
)
_TAKES_A_VALUE = ("-k", "-r", "--tb", "--color", "--durations", "--maxfail", "--deselect")
_SLACK = 2  # seconds


class Circumstances(NamedTuple):
    asked: str  # the command, the settings and the granted servers; it compares between machines
    supplied: str  # variables, programs, packages and files; it compares only within a machine class


def circumstances_of(root: Path, result: Result) -> Circumstances:
    run = result.run
    unavailable = {found.target for found, _ in result.findings if "unavailable" in found.facts}
    asked = (
        list(telling_words(run.command)),
        os.path.relpath(run.cwd, run.root),
        [run.settings.get(key) for key in _SETTINGS],
        sorted(unavailable),
    )
    return Circumstances(_digest(asked), _digest((result.ledger.environment.digest, _packages(root, result))))


def telling_words(command: Sequence[str]) -> Iterator[str]:
    """Those that could change a test's outcome."""
    words, is_of_pytest = iter(command), False
    for word in words:
        if not is_of_pytest:
            is_of_pytest = os.path.basename(word) in ("pytest", "py.test")
            yield "pytest" if is_of_pytest else word
        elif word in _TAKES_A_VALUE:
            next(words, None)
        elif not _CHOOSES_OR_PRINTS.fullmatch(word):
            yield word


def _packages(root: Path, result: Result) -> list[str] | None:
    """None for a stored run, if something was installed since. It then compares only with its like."""
    ended = result.run.began + result.ledger.seconds + _SLACK
    names: set[str] = set()
    for folder in (*result.ledger.site_folders, str(root / "node_modules")):
        with contextlib.suppress(OSError):
            if ended < os.stat(folder).st_mtime and result.run.began:
                return None
            names.update(name for name in os.listdir(folder) if not name.startswith((".", "__pycache__")))
    return sorted(names)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]
