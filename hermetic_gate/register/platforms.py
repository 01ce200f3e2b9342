"""Which skips are for the platform: by their reason, or by their condition in the test's source."""

import ast
import contextlib
import functools
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from hermetic_gate.model import selectors
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.gaps import Gap
from hermetic_gate.model.verdict import Result
from hermetic_gate.project.git import GitFailed, git

_OF_THE_PLATFORM = {
    "sys.platform",
    "sys.byteorder",
    "sys.maxsize",
    "sys.version_info",
    "sys.implementation.name",
    "os.name",
    "platform.system()",
    "platform.machine()",
    "platform.python_implementation()",
}
_OF_TEXT = ("startswith", "endswith", "lower", "upper")
_CONDITIONAL = ("skipif", "skipIf", "skipUnless")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def platform_skips(result: Result, gaps: Sequence[Gap], root: Path) -> set[Gap]:
    @functools.cache
    def module_of(file: str) -> ast.Module | None:
        with contextlib.suppress(OSError, ValueError, SyntaxError, RecursionError, GitFailed, Refusal):
            tree = result.ledger.tree
            is_of_commit = tree.commit and tree.code_dirty is False
            source = (
                git(root, "show", f"{tree.commit}:./{file}") if is_of_commit else (root / file).read_bytes()
            )
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(source)
        return None

    def is_one(gap: Gap) -> bool:
        if gap.kind == "platform":
            return True
        file, *names = selectors.split_id(gap.id)[0].split("::")
        module = module_of(file) if file.endswith(".py") else None
        return module is not None and skips_for_the_platform(module, names, gap.reason)

    return {gap for gap in gaps if gap.cause == "skipped" and is_one(gap)}


def skips_for_the_platform(module: ast.Module, names: Sequence[str], reason: str) -> bool:
    """Whether each place that gives this test this reason has a condition that asks only about the platform."""
    reachable = [node for part in _around(module, names) for node in ast.walk(part)]
    mentions = {node for node in reachable if _is_text(node, reason)}
    explained: set[ast.AST] = set()
    for node in reachable:
        if isinstance(node, ast.Call) and _name_of(node) in _CONDITIONAL:
            named = {each.arg: each.value for each in node.keywords}
            conditions = node.args if "reason" in named else node.args[:1]
            conditions = [*conditions, *(value for name, value in named.items() if name == "condition")]
            if conditions and all(_is_about_the_platform(each, module) for each in conditions):
                explained.update(ast.walk(node))
        elif isinstance(node, ast.If) and _is_about_the_platform(node.test, module):
            for statement in (*node.body, *node.orelse):
                call = statement.value if isinstance(statement, ast.Expr) else None
                if isinstance(call, ast.Call) and _name_of(call) in ("skip", "skipTest"):
                    explained.update(ast.walk(call))
    return bool(mentions) and mentions <= explained


def _around(scope: ast.Module | ast.ClassDef, names: Sequence[str]) -> Iterator[ast.AST]:
    """The test, and all in its module and classes but the other tests."""
    for node in scope.body:
        if not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            yield node
        elif isinstance(node, ast.ClassDef) and node.name in names[:1]:
            yield from node.decorator_list
            yield from _around(node, names[1:])
        elif node.name in names[:1] or not node.name.lower().startswith("test"):
            yield node


def _is_text(node: ast.AST, text: str) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.strip() == text


def _name_of(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _is_about_the_platform(condition: ast.expr, module: ast.Module) -> bool:
    if isinstance(condition, ast.Constant) and isinstance(condition.value, str):  # pytest evaluates it
        try:
            condition = ast.parse(condition.value, mode="eval").body
        except (SyntaxError, ValueError):
            return False
    sources = set(_sources(condition, module, ()))
    return bool(sources) and sources <= _OF_THE_PLATFORM


def _sources(node: ast.AST, module: ast.Module, followed: tuple[str, ...]) -> Iterator[str]:
    """All that an expression depends on, other than constants."""
    parts: Sequence[ast.AST]
    match node:
        case ast.Constant():
            return
        case ast.BoolOp(values=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
            pass
        case ast.UnaryOp():
            parts = [node.operand]
        case ast.Compare():
            parts = [node.left, *node.comparators]
        case ast.Subscript(slice=ast.Constant() | ast.Slice()):
            parts = [node.value]
        case ast.Call(func=ast.Attribute(attr=method, value=text)) if method in _OF_TEXT:
            parts = [text, *node.args]
        case ast.Name(id=name) if name not in followed and (value := _constant(module, name)):
            parts, followed = [value], (*followed, name)
        case _:
            yield ast.unparse(node)
            return
    for part in parts:
        yield from _sources(part, module, followed)


def _constant(module: ast.Module, name: str) -> ast.expr | None:
    """The value of a name that is set once, at the top of the module."""
    names = (node for node in ast.walk(module) if isinstance(node, ast.Name))
    stores = [node for node in names if node.id == name and isinstance(node.ctx, ast.Store)]
    assignments = (node for node in module.body if isinstance(node, ast.Assign))
    return next((node.value for node in assignments if node.targets == stores), None)
