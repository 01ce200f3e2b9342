"""Work out what an expression refers to, through imports, aliases, classes and fixtures."""

import ast
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.audit.modules import Modules
from hermetic_gate.audit.scopes import (
    END,
    Assigned,
    Binding,
    Call,
    Function,
    Imported,
    Module,
    Parameter,
    Scope,
    start_of,
)

# These are known by name, even in the code base that defines them.
_LIBRARIES = sys.stdlib_module_names | {"aiohttp", "httpx", "numpy", "pexpect", "requests", "urllib3"}


class External(NamedTuple):
    """Something from a library, such as `subprocess.Popen().wait`."""

    name: str
    origin: Call | None = None  # the call that made the object


class Package(NamedTuple):
    stem: Path


class Instance(NamedTuple):
    of: Scope


class Method(NamedTuple):
    """A function whose first parameter is already bound."""

    function: Scope


Target = External | Package | Instance | Method | Scope | None


class Names:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._targets: dict[ast.expr, Target] = {}
        self._searching: set[tuple[object, str]] = set()

    def callee(self, call: Call) -> External | Method | Scope | None:
        """The code that a call runs."""
        target = self.resolve(call.node.func, call.scope)
        if isinstance(target, Scope) and target.is_class:
            target = self._member(Instance(target), "__init__")
        elif isinstance(target, Instance):
            target = self._member(target, "__call__")
        if isinstance(target, External):
            return target._replace(name=target.name.removesuffix(".__init__").removesuffix("()"))
        return target if isinstance(target, Method | Scope) else None

    def library_calls(self, module: Module) -> list[tuple[Call, External]]:
        return [(call, callee) for call in module.calls if isinstance(callee := self.callee(call), External)]

    def library_name(self, node: ast.expr | None, scope: Scope) -> str:
        target = node and self.resolve(node, scope)
        return target.name if isinstance(target, External) else ""

    def resolve(self, node: ast.expr, scope: Scope) -> Target:
        if node not in self._targets:
            self._targets[node] = None  # the answer to a definition that leads back to itself
            self._targets[node] = self._resolve(node, scope)
        return self._targets[node]

    def definitions(self, node: ast.Name | ast.Attribute, scope: Scope) -> list[Assigned | Parameter | None]:
        """What a variable, an attribute or an imported constant may have been set to."""
        if isinstance(node, ast.Attribute):
            return self._defined(self.resolve(node.value, scope), node.attr)
        return self._follow(scope.look_up(node.id, start_of(node)), scope.module)

    def _defined(self, owner: Target, name: str) -> list[Assigned | Parameter | None]:
        if (owner, name) in self._searching:
            return []
        self._searching.add((owner, name))
        try:
            match owner:
                case Package() if module := self._modules.at(owner.stem):
                    return self._follow(module.scope.look_up(name, END), module)
                case Instance(of=kind) | (Scope(is_class=True) as kind):
                    own = kind.attributes.get(name) or kind.bindings.get(name)
                    if own:
                        return self._follow(own, kind.module)
                    return [each for base in self._bases(kind) for each in self._defined(base, name)]
            return []
        finally:
            self._searching.remove((owner, name))

    def _follow(self, bindings: list[Binding], module: Module) -> list[Assigned | Parameter | None]:
        found: list[Assigned | Parameter | None] = []
        for source in (binding.source for binding in bindings):
            if isinstance(source, Imported) and (source.level or source.names[1:]):
                owner = self._import(source._replace(names=source.names[:-1]), module)
                found += self._defined(owner, source.names[-1])
            else:
                found.append(source if isinstance(source, Assigned | Parameter) else None)
        return found

    def _resolve(self, node: ast.expr, scope: Scope) -> Target:
        match node:
            case ast.Name(id=name):
                bindings = scope.look_up(name, start_of(node))
                return self._bound(bindings, scope.module) if bindings else self._starred(scope.module, name)
            case ast.Attribute():
                return self._member(self.resolve(node.value, scope), node.attr)
            case ast.Await() | ast.NamedExpr():
                return self.resolve(node.value, scope)
            case ast.IfExp():
                return self.resolve(node.body, scope) or self.resolve(node.orelse, scope)
            case ast.BoolOp():
                return _first(self.resolve(value, scope) for value in node.values)
            case ast.Call(func=ast.Name(id="super")):
                kind = next((each for each in scope.outwards() if each.is_class), None)
                return _first(map(_instance, self._bases(kind))) if kind else None
            case ast.Call():
                match self.resolve(node.func, scope):
                    case External(name=name):
                        return External(f"{name}()", Call(node, scope))
                    case Scope(is_class=True) as kind:
                        return Instance(kind)
                    case Method(function=function) | (Scope() as function):
                        return self._result(function)
        return None

    def _result(self, function: Scope) -> Target:
        returned = _first(self.resolve(each.value, each.scope) for each in function.results)
        return returned or self._annotated(getattr(function.node, "returns", None), function)

    def _bound(self, bindings: list[Binding], module: Module) -> Target:
        return _first(self._source(binding, module) for binding in bindings)

    def _source(self, binding: Binding, module: Module) -> Target:
        match source := binding.source:
            case Imported():
                return self._import(source, module)
            case Assigned(how="is"):
                return self.resolve(source.value, source.scope)
            case Assigned(how="annotated"):
                return self._annotated(source.value, source.scope)
            case Parameter(node=node, scope=function) if function.parent:
                if node.arg == function.receiver:
                    return (
                        function.parent if "classmethod" in function.decorators else Instance(function.parent)
                    )
                return self._fixture(node.arg, function) or self._annotated(node.annotation, function.parent)
            case Scope():
                return source
        return None

    def _fixture(self, name: str, function: Scope) -> Target:
        if not (function.name.rpartition(".")[2].startswith("test") or "fixture" in function.decorators):
            return None
        conftests = (module.scope for module in self._modules.conftests(function.module))
        for scope in (*function.outwards(), *conftests):
            for source in (binding.source for binding in scope.bindings.get(name, ())):
                if isinstance(source, Scope) and source is not function and "fixture" in source.decorators:
                    return self._result(source)
        return None

    def _annotated(self, node: ast.expr | None, scope: Scope) -> Target:
        match node:
            case ast.Constant(value=str(name)):
                return _instance(self._bound(scope.look_up(name, END), scope.module))
            case ast.BinOp():
                return self._annotated(node.left, scope) or self._annotated(node.right, scope)
            case ast.Subscript():
                is_optional = self.library_name(node.value, scope) == "typing.Optional"
                return self._annotated(node.slice if is_optional else node.value, scope)
        return _instance(self.resolve(node, scope)) if node else None

    def _import(self, imported: Imported, module: Module) -> Target:
        target: Target
        names = list(imported.names)
        if imported.level:
            target = Package(module.path.parents[min(imported.level, len(module.path.parents)) - 1])
        else:
            top = names.pop(0)
            stem = None if top in _LIBRARIES else self._modules.find(top, module)
            target = Package(stem) if stem else External(top)
        for number, name in enumerate(names, start=1):
            if isinstance(target, Package) and number < len(names):  # only the last can be a variable
                target = Package(target.stem / name)
            else:
                target = self._member(target, name)
        return target

    def _starred(self, module: Module, name: str) -> Target:
        """A library's names are not known, so one is believed only if it is the last to be starred."""
        found = [self._member(self._import(star, module), name) for star in reversed(module.stars)]
        return _first(each for each in found if not isinstance(each, External)) or _first(found)

    def _member(self, owner: Target, name: str) -> Target:
        if isinstance(owner, External):
            return owner._replace(name=f"{owner.name}.{name}")
        if (owner, name) in self._searching:
            return self._submodule(owner, name)
        self._searching.add((owner, name))
        try:
            match owner:
                case Package():
                    module = self._modules.at(owner.stem)
                    if module and (bindings := module.scope.look_up(name, END)):
                        return self._bound(bindings, module)
                    return self._submodule(owner, name) or (self._starred(module, name) if module else None)
                case Instance(of=kind):
                    return self._class_member(kind, name, on_instance=True)
                case Scope(is_class=True):
                    return self._class_member(owner, name, on_instance=False)
            return None
        finally:
            self._searching.remove((owner, name))

    def _submodule(self, owner: Target, name: str) -> Target:
        if isinstance(owner, Package) and (
            os.path.isdir(stem := owner.stem / name) or self._modules.at(stem)
        ):
            return Package(stem)
        return None

    def _class_member(self, kind: Scope, name: str, on_instance: bool) -> Target:
        bindings = [*kind.attributes.get(name, ()), *reversed(kind.bindings.get(name, ()))]
        if not bindings:
            bases = map(_instance, self._bases(kind)) if on_instance else self._bases(kind)
            found = [self._member(base, name) for base in bases]
            return _first(each for each in found if not isinstance(each, External)) or _first(found)
        member = self._bound(bindings, kind.module)
        if isinstance(member, Scope) and isinstance(member.node, Function) and member.receiver:
            if member.decorators & {"property", "cached_property"}:
                return self._result(member)
            if on_instance or "classmethod" in member.decorators:
                return Method(member)
        return member

    def _bases(self, kind: Scope) -> list[Target]:
        return [self.resolve(base, kind.parent or kind) for base in getattr(kind.node, "bases", ())]


def _instance(kind: Target) -> Target:
    if isinstance(kind, External):
        return External(f"{kind.name}()")
    return Instance(kind) if isinstance(kind, Scope) and kind.is_class else None


def _first(targets: Iterable[Target]) -> Target:
    return next(filter(None, targets), None)
