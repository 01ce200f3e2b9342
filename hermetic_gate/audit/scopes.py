"""A module as scopes, with what each name is bound to and the calls that each scope makes."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Position = tuple[int, int]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
END: Position = (1 << 30, 0)


class Imported(NamedTuple):
    level: int
    names: tuple[str, ...]


class Assigned(NamedTuple):
    value: ast.expr
    scope: Scope
    how: Literal["is", "each", "annotated"] = "is"


class Parameter(NamedTuple):
    node: ast.arg
    scope: Scope


class Binding(NamedTuple):
    source: Imported | Assigned | Parameter | Scope | None  # None: nothing is known but that it is bound
    start: Position
    until: Position  # the end of its block: up to there it hides the bindings before it


@dataclass(eq=False)
class Scope:
    node: ast.AST
    parent: Scope | None
    module: Module
    name: str = ""
    bindings: dict[str, list[Binding]] = field(default_factory=dict)
    attributes: dict[str, list[Binding]] = field(default_factory=dict)  # of a class: `self.name = …`
    calls: list[Call] = field(default_factory=list)
    results: list[Assigned] = field(default_factory=list)  # what a function returns or yields

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def decorators(self) -> set[str]:
        """The last word of each."""
        nodes = getattr(self.node, "decorator_list", ())
        return {last_word(node.func if isinstance(node, ast.Call) else node) for node in nodes}

    @property
    def receiver(self) -> str | None:
        """What a method calls `self`."""
        if not (isinstance(self.node, Function) and self.parent and self.parent.is_class):
            return None
        parameters = [*self.node.args.posonlyargs, *self.node.args.args]
        return parameters[0].arg if parameters and "staticmethod" not in self.decorators else None

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def look_up(self, name: str, at: Position) -> list[Binding]:
        """The bindings that a use of the name can see, latest first."""
        for scope in self.outwards():
            if scope is self or not scope.is_class:
                bindings = scope.bindings.get(name, [])
                if found := _reaching(bindings, at):
                    return found
                if bindings and isinstance(scope.node, Function):  # local, though not yet bound
                    return bindings[:1]
            if isinstance(scope.node, Function):
                at = END  # it runs later than the code around it
        return []


def _reaching(bindings: list[Binding], at: Position) -> list[Binding]:
    found = []
    for binding in reversed(bindings):
        if binding.start <= at:
            found.append(binding)
            if at <= binding.until:
                break
    return found


class Call(NamedTuple):
    node: ast.Call
    scope: Scope

    def argument(self, position: int | None, *names: str) -> ast.expr | None:
        if position is not None and position < len(self.node.args):
            return self.node.args[position]
        return next((keyword.value for keyword in self.node.keywords if keyword.arg in names), None)

    def gives(self, position: int | None, *names: str) -> bool:
        """Whether the argument is there, and is not plainly None."""
        node = self.argument(position, *names)
        return node is not None and not (isinstance(node, ast.Constant) and node.value is None)

    def enables(self, position: int | None, name: str) -> bool:
        node = self.argument(position, name)
        return node is not None and not (isinstance(node, ast.Constant) and not node.value)


class Module:
    def __init__(self, path: Path, label: str, tree: ast.Module) -> None:
        self.path = path
        self.label = label
        self.scope = Scope(tree, None, self)
        self.calls: list[Call] = []
        self.stars: list[Imported] = []
        self.stores: list[tuple[ast.Attribute, Assigned]] = []  # `thing.name = value`


def start_of(node: ast.AST) -> Position:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end_of(node: ast.AST) -> Position:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def last_word(node: ast.AST | None) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
