"""Calls that start a process, directly or through helpers."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from hermetic_gate.audit.names import External, Method, Names
from hermetic_gate.audit.programs import read_command
from hermetic_gate.audit.scopes import Call, Module, Parameter, Scope
from hermetic_gate.audit.sites import Site, site_at
from hermetic_gate.audit.values import HOLE, Evaluator, Value, spell, text_of, words_of

_MOST_ROUTES = 12
_LONGEST_ROUTE = 20


class _Api(NamedTuple):
    """Where a function takes its command."""

    first: int = 0  # the position of the command, or of the program
    rest: int | None = None  # where the arguments begin, if they are apart
    has_argv0: bool = False
    shell: bool = False


_SUFFIXES = ("l", "le", "lp", "lpe", "v", "ve", "vp", "vpe")
_APIS = {
    **{f"subprocess.{name}": _Api() for name in ("run", "call", "check_call", "check_output", "Popen")},
    **{f"subprocess.{name}": _Api(shell=True) for name in ("getoutput", "getstatusoutput")},
    **{f"os.{name}": _Api(shell=True) for name in ("system", "popen")},
    **{f"os.exec{suffix}": _Api(0, 1, has_argv0=True) for suffix in _SUFFIXES},
    **{f"os.spawn{suffix}": _Api(1, 2, has_argv0=True) for suffix in _SUFFIXES},
    **{f"os.{name}": _Api(0, 1, has_argv0=True) for name in ("posix_spawn", "posix_spawnp")},
    **{f"asyncio{part}.create_subprocess_exec": _Api(0, 1) for part in ("", ".subprocess")},
    **{f"asyncio{part}.create_subprocess_shell": _Api(shell=True) for part in ("", ".subprocess")},
    **{f"asyncio.get_{name}_loop().subprocess_exec": _Api(1, 2) for name in ("event", "running")},
    **{f"asyncio.get_{name}_loop().subprocess_shell": _Api(1, shell=True) for name in ("event", "running")},
    **{f"pexpect.{name}": _Api(0, 1) for name in ("spawn", "spawnu")},
    **{f"pexpect.{name}": _Api() for name in ("run", "runu", "popen_spawn.PopenSpawn")},
    "pty.spawn": _Api(),
    "psutil.Popen": _Api(),
}


class _Route(NamedTuple):
    """A chain of calls, of which the last starts a process."""

    calls: tuple[Call, ...]
    api: str
    command: str
    programs: tuple[str, ...]
    crossing: str | None
    unbound: frozenset[Parameter]  # the parameters that the command depends on


class Processes:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._offered: dict[Scope, list[_Route]] = {}

    def sites(self, module: Module) -> Iterator[Site]:
        for call in module.calls:
            if routes := self._routes(call, 0):
                yield _site(call, routes)

    def _routes(self, call: Call, depth: int) -> list[_Route]:
        match self._names.callee(call):
            case External(name=name) if name in _APIS:
                return [self._trace((call,), name)]
            case Method(function=function) | (Scope() as function) if depth < _LONGEST_ROUTE:
                return [self._trace((call, *each.calls), each.api) for each in self._offer(function, depth)]
        return []

    def _offer(self, function: Scope, depth: int) -> list[_Route]:
        """The routes that make a function a helper.

        A fixed command that stays in the jail is followed one call up, or most of a program would be listed.
        """
        if function not in self._offered:
            self._offered[function] = []  # the answer to a recursive call
            routes = [route for call in function.calls for route in self._routes(call, depth + 1)]
            distinct = {
                (route.command, route.unbound): route
                for route in sorted(routes, key=lambda each: -len(each.calls))
                if len(route.calls) == 1
                or route.crossing
                or any(each.scope is function for each in route.unbound)
            }
            ranked = sorted(distinct.values(), key=lambda route: (not route.unbound, not route.crossing))
            self._offered[function] = ranked[:_MOST_ROUTES]
        return self._offered[function]

    def _trace(self, calls: tuple[Call, ...], name: str) -> _Route:
        call, api = calls[-1], _APIS[name]
        evaluator = Evaluator(self._names, calls[:-1])
        commands = _commands(call, name, evaluator)
        shell = api.shell or call.enables(None, "shell")
        readings = {command: read_command(command, shell) for command in commands}
        shown = max(commands, key=lambda each: (bool(readings[each].crossing), spell(each) != "…"))
        programs = tuple(dict.fromkeys(program for each in readings.values() for program in each.programs))
        return _Route(
            calls, name, spell(shown), programs, readings[shown].crossing, frozenset(evaluator.unbound)
        )


def _commands(call: Call, name: str, evaluator: Evaluator) -> list[Value]:
    api = _APIS[name]
    first = call.argument(api.first, "command", "program", "cmd", "argv") or call.argument(None, "args")
    heads = evaluator.values(first, call.scope)
    if api.rest is None:
        return heads
    given = call.node.args[api.rest :]
    if name.startswith("pexpect."):
        given = list(filter(None, [call.argument(1, "args")]))
    if not given:
        return heads
    tails = [words_of(tail) for tail in evaluator.values(ast.List(given, ast.Load()), call.scope)]
    if name.startswith("pexpect.") and tails == [(HOLE,)]:  # with no arguments, pexpect splits the command
        return [f"{text_of(head)} {HOLE}" for head in heads]
    return [words_of(head) + tail[api.has_argv0 and tail != (HOLE,) :] for head in heads for tail in tails]


def _site(call: Call, routes: list[_Route]) -> Site:
    route = max(routes, key=lambda each: (bool(each.crossing), each.command != "…"))
    is_direct = len(route.calls) == 1
    if route.command != "…":
        detail = f"runs {route.command}"
    else:
        detail = "runs what its caller gives it" if route.unbound else "runs a command that is not known"
    site = site_at(
        call.node,
        call.scope,
        "subprocess" if is_direct else "helper",
        route.api if is_direct else ast.unparse(call.node.func),
        detail,
        "A" if route.crossing else "B",
    )
    last = route.calls[-1]
    return site._replace(
        programs=tuple(dict.fromkeys(program for each in routes for program in each.programs)),
        through=None if is_direct else f"{last.scope.module.label}:{last.node.lineno}",
    )
