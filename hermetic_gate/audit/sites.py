"""What an audit finds."""

import ast
from typing import Literal, NamedTuple

from hermetic_gate.audit.scopes import Scope

Kind = Literal["subprocess", "helper", "unbounded", "socket", "clock", "random", "uuid", "daemon-thread"]
Tier = Literal["A", "B"]
Status = Literal["seen", "never-exercised", "not-observable"]


class Site(NamedTuple):
    path: str  # relative to the project's root, or absolute outside it
    line: int
    column: int
    end_line: int
    kind: Kind
    tier: Tier
    function: str
    call: str
    detail: str
    programs: tuple[str, ...] = ()
    through: str | None = None  # for a helper: where the process is really started
    uses: tuple[int, ...] = ()  # for a new socket: the lines that use it
    status: Status | None = None


class Unread(NamedTuple):
    path: str
    reason: str


class Program(NamedTuple):
    """One that ran, and that no call site accounts for."""

    path: str
    argv: list[str]  # of its first run
    times: int
    owners: list[str]


class Audit(NamedTuple):
    files: int
    sites: list[Site]
    unread: list[Unread]
    run: str | None = None
    unaccounted: list[Program] | None = None  # None unless programs were watched
    notes: tuple[str, ...] = ()


def site_at(node: ast.expr, scope: Scope, kind: Kind, call: str, detail: str, tier: Tier = "B") -> Site:
    place = (scope.module.label, node.lineno, node.col_offset + 1, node.end_lineno or node.lineno)
    return Site(*place, kind, tier, scope.name or "<module>", call, detail)
