"""Say when the jail is the likely cause of a failure or a lost file, and which flag would open the way."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping

from hermetic_gate.jail import host
from hermetic_gate.jail.plan import Plan
from hermetic_gate.jail.view import View
from hermetic_gate.model import events
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.outcomes import FAILING
from hermetic_gate.model.owners import SESSION
from hermetic_gate.model.selectors import FIXTURE

# Not compiled here, since a run that passes needs none of them.
_PATH = r"""['"‘`](/[^'"’`\n]+)['"’`]|(?<![\w.:/~-])(/[^\s'"’`:,;)]+)"""  # noqa: RUF001
_MISSING = r"(?i)no such file|not found|not exist|exists|is_?(file|dir)"
_READ_ONLY = r"(?i)read-only file system|EROFS"
_ARGUMENT = r"(?:-[\w-]+=(?:\w+:)?|\w+:)?(/.*)"
_MOST, _MOST_HINTED = 3, 200


def suggest_openings(
    plan: Plan, ledger: Ledger, output_tail: str, refused_ports: Mapping[str, Iterable[int]]
) -> Iterator[events.Notice | events.Hint]:
    """For the round that has just ended. `refused_ports` are those of the jail's loopback, by who dialled."""
    if ledger.round == 1:
        yield from map(events.Notice, lost_outputs(plan.command, plan.view))
    failures = {
        test_id: f"{attempts[-1].message}\n{attempts[-1].detail}"
        for session in ledger.sessions.values()
        for test_id, attempts in session.attempts.items()
        if attempts and attempts[-1].outcome in FAILING and attempts[-1].round == ledger.round
    }
    if not failures and ledger.command_ends[-1].status != 0:
        failures[SESSION] = output_tail
    for owner, failure in list(failures.items())[:_MOST_HINTED]:
        hints = path_hints(failure, plan.view) + variable_hints(failure, ledger.environment.removed)
        for dialler, ports in refused_ports.items():
            is_its_fixture = (
                dialler.startswith(FIXTURE) and f"def {dialler.removeprefix(FIXTURE)}(" in failure
            )
            if dialler == owner or is_its_fixture:
                hints += port_hints(dialler, ports)
        yield from (events.Hint(owner, hint) for hint in hints)


def path_hints(failure: str, view: View) -> list[str]:
    hints = (hint for line in failure.splitlines() for hint in _in_line(line[:2000], view))
    return list(dict.fromkeys(hints))[:_MOST]


def variable_hints(failure: str, removed: Iterable[str]) -> list[str]:
    words = set(re.findall(r"\w+", failure))
    named = [name for name in removed if name in words and name.isupper()]
    return [
        f"{name} is set here, but the jail removes it. To keep it: --pass-env {name}"
        for name in named[:_MOST]
    ]


def port_hints(selector: str, refused: Iterable[int]) -> list[str]:
    listening = {port for port, _ in host.tcp_listeners()} if refused else set()
    return [
        f"localhost:{port} was refused in the jail, but the host listens there. To reach the host's: "
        f"--allow-egress {shlex.quote(f'{selector}=localhost:{port}')}"
        for port in sorted(listening.intersection(refused))[:_MOST]
    ]


def lost_outputs(command: Iterable[str], view: View) -> Iterator[str]:
    """For the files that the command's arguments name, and that went to a private folder."""
    for word in command:
        if "/" in word and (match := re.fullmatch(_ARGUMENT, word)):
            path = os.path.normpath(match[1])
            if (stored := view.on_host(path)) != path and view.hides(path) and os.path.isfile(stored):
                yield (
                    f"{path} was thrown away with the jail's private folders. To keep it, write it to the "
                    f"work tree, or: --writable {shlex.quote(_nearest_existing(os.path.dirname(path)))}"
                )


def _nearest_existing(path: str) -> str:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def _in_line(line: str, view: View) -> Iterator[str]:
    is_write = re.search(_READ_ONLY, line)
    if not is_write and not re.search(_MISSING, line):
        return
    for match in re.finditer(_PATH, line):
        path = (match[1] or match[2]).replace("\0", "")
        real = os.path.realpath(path)
        if is_write and not (view.is_writable(real) or (os.access(real, os.X_OK) and os.path.isfile(real))):
            opening = shlex.quote(_nearest_existing(real))
            yield f"{path} is read-only in the jail. To allow the write: --writable {opening}"
        elif not is_write and view.hides(real) and "/pytest-of-" not in real:
            if host.is_socket(real):
                yield f"{path} is a socket of the host. To reach it: --allow-egress {shlex.quote(f'*=unix:{path}')}"
            elif os.path.exists(real) and real.count("/") > 1:
                yield f"{path} exists, but the jail hides it. To show it: --expose {shlex.quote(path)}"
            elif os.path.isdir(folder := os.path.dirname(real)) and _is_missing(folder, view):
                yield f"{folder} exists, but the jail hides it. To write there: --writable {shlex.quote(folder)}"


def _is_missing(folder: str, view: View) -> bool:
    """From a private folder of the jail, which may well have one of its own by that name."""
    stored = view.on_host(folder)
    return stored != folder and not os.path.exists(stored)
