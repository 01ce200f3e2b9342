"""Calls that capture a child's output with no bound: they hang for as long as any descendant holds the pipe."""

import ast
from collections.abc import Iterator

from hermetic_gate.audit.names import Names
from hermetic_gate.audit.scopes import Call, Module, end_of, start_of
from hermetic_gate.audit.sites import Site, site_at

_ALWAYS_CAPTURING = {
    "subprocess.check_output",
    "subprocess.getoutput",
    "subprocess.getstatusoutput",
    "os.popen",
}
_BLOCKING = {"subprocess.run", "subprocess.call", "subprocess.check_call"}
_PIPES = {"subprocess.PIPE", "asyncio.subprocess.PIPE"}
_TIMEOUT_POSITIONS = {"communicate": 1, "wait": 0}
_READS = {f"{pipe}.{read}" for pipe in ("stdout", "stderr") for read in ("read", "readline", "readlines")}
_BOUNDS = {
    "asyncio.wait_for",
    "asyncio.timeout",
    "asyncio.timeout_at",
    "async_timeout.timeout",
    "anyio.fail_after",
}


def unbounded_sites(module: Module, names: Names) -> Iterator[Site]:
    called = names.library_calls(module)
    for call, callee in called:
        name, reason = callee.name, None
        if name in _ALWAYS_CAPTURING or (name in _BLOCKING and _captures(call, names)):
            if not call.gives(None, "timeout"):
                is_open = any(keyword.arg is None for keyword in call.node.keywords)
                reason = "captures output with no timeout" + (", unless ** passes one" if is_open else "")
        elif (name.endswith(".Popen") or ".create_subprocess_" in name) and _captures(call, names):
            uses = [(use, each.name.partition("().")[2]) for use, each in called if each.origin == call]
            reason = _unbounded_use(call, sorted(uses, key=lambda use: start_of(use[0].node)), names)
        if reason:
            yield site_at(call.node, call.scope, "unbounded", name, reason)


def _captures(call: Call, names: Names) -> bool:
    streams = (names.library_name(call.argument(None, stream), call.scope) for stream in ("stdout", "stderr"))
    return call.enables(None, "capture_output") or not _PIPES.isdisjoint(streams)


def _unbounded_use(start: Call, uses: list[tuple[Call, str]], names: Names) -> str | None:
    is_ended = False  # after a kill or a bounded wait, a last wait only reaps
    for use, method in uses:
        if method in _TIMEOUT_POSITIONS or method in _READS:
            is_bounded = method in _TIMEOUT_POSITIONS and use.gives(_TIMEOUT_POSITIONS[method], "timeout")
            if not (is_ended or is_bounded or _is_under_timeout(use, names)):
                return f"captures output, and {method}() on line {use.node.lineno} has no timeout"
        is_ended |= method in ("kill", *_TIMEOUT_POSITIONS)
    items = (node for node in ast.walk(start.scope.node) if isinstance(node, ast.withitem))
    if not is_ended and any(item.context_expr is start.node for item in items):
        return "captures output, and the end of its `with` block waits with no timeout"
    return None


def _is_under_timeout(use: Call, names: Names) -> bool:
    bounds = {
        call.node for call in use.scope.calls if names.library_name(call.node.func, call.scope) in _BOUNDS
    }
    blocks = [
        node
        for node in ast.walk(use.scope.node)
        if isinstance(node, ast.With | ast.AsyncWith)
        and any(item.context_expr in bounds for item in node.items)
    ]
    return any(start_of(node) <= start_of(use.node) <= end_of(node) for node in (*bounds, *blocks))
