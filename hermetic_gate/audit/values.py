"""Work out the text, or the list of words, that an expression may hold."""

import ast
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from hermetic_gate.audit.names import Method, Names
from hermetic_gate.audit.scopes import Assigned, Call, Function, Parameter, Scope, last_word

HOLE = "\0"  # stands for any part that is not known
Value = str | tuple[str, ...]

_MOST_VALUES = 16
_MOST_STEPS = 500
_LONGEST = 2000
_CONVERSIONS = {"str", "list", "tuple", "Path", "fspath", "fsdecode", "fsencode", "which", "quote", "Request"}
_UNCHANGING_METHODS = {"strip", "lstrip", "rstrip", "encode", "decode", "copy", "resolve", "as_posix"}
_PERCENT = re.compile(r"%(\(\w+\))?[-#0 +.\d]*[sdrif]")
_BRACES = re.compile(r"\{(\w*)[^{}]*\}")


def words_of(value: Value) -> tuple[str, ...]:
    return value if isinstance(value, tuple) else (value,)


def text_of(value: Value) -> str:
    return value if isinstance(value, str) else " ".join(value)


def spell(value: Value) -> str:
    return re.sub(f"{HOLE}( ?{HOLE})*", "…", text_of(value))


class Evaluator:
    """`callers` are the calls that led here, outermost first. They give parameters their values."""

    def __init__(self, names: Names, callers: Sequence[Call] = ()) -> None:
        self._names = names
        self._callers: dict[Scope, tuple[Call, bool]] = {}
        for call in callers:
            match names.callee(call):
                case Method(function=function):
                    self._callers[function] = (call, True)
                case Scope() as function:
                    self._callers[function] = (call, False)
        self._steps = 0
        self._active: set[ast.expr] = set()
        self.unbound: set[Parameter] = set()  # those that were needed, and that no caller gave

    def values(self, node: ast.expr | None, scope: Scope) -> list[Value]:
        self._steps += not isinstance(node, ast.Constant)
        if (
            node is None
            or node in self._active
            or (self._steps > _MOST_STEPS and not isinstance(node, ast.Constant))
        ):
            return [HOLE]
        self._active.add(node)
        found = dict.fromkeys(
            value[:_LONGEST] for value in islice(self._values(node, scope), _MOST_VALUES**2)
        )
        self._active.remove(node)
        return list(found)[:_MOST_VALUES] or [HOLE]

    def _values(self, node: ast.expr, scope: Scope) -> Iterable[Value]:
        match node:
            case ast.Constant(value=str() | int() as value):
                return [str(value)]
            case ast.Constant(value=bytes(data)):
                return [data.decode(errors="replace")]
            case ast.JoinedStr():
                return self._fold("", node.values, scope, lambda left, right: text_of(left) + text_of(right))
            case ast.List() | ast.Tuple():
                return self._fold((), node.elts, scope, lambda left, right: words_of(left) + words_of(right))
            case ast.FormattedValue() | ast.Starred() | ast.NamedExpr():
                return self.values(node.value, scope)
            case ast.BinOp(op=ast.Add() | ast.Div() | ast.Mod()):
                lefts, rights = self.values(node.left, scope), self.values(node.right, scope)
                return (_operate(left, node.op, right) for left in lefts for right in rights)
            case ast.IfExp():
                return self.values(node.body, scope) + self.values(node.orelse, scope)
            case ast.BoolOp():
                return [value for each in node.values for value in self.values(each, scope)]
            case ast.ListComp(generators=[loop]) | ast.GeneratorExp(generators=[loop]):
                return self.values(loop.iter, scope) if _keeps_items(node.elt, loop.target) else []
            case ast.Name() | ast.Attribute():
                if self._names.library_name(node, scope) == "sys.executable":
                    return ["python"]
                return [value for each in self._names.definitions(node, scope) for value in self._held(each)]
            case ast.Call():
                return self._called(Call(node, scope))
        return []

    def _fold(
        self, first: Value, nodes: Sequence[ast.expr], scope: Scope, join: Callable[[Value, Value], Value]
    ) -> list[Value]:
        found = [first]
        for node in nodes:
            rights = self.values(node, scope)
            found = [join(left, right) for right in rights for left in found][:_MOST_VALUES]
        return found

    def _held(self, source: Assigned | Parameter | None) -> list[Value]:
        match source:
            case Assigned(how="is"):
                return self.values(source.value, source.scope)
            case Assigned(how="each", value=ast.List(elts=items) | ast.Tuple(elts=items)):
                return [value for item in items for value in self.values(item, source.scope)]
            case Assigned(how="each"):
                return [word for value in self.values(source.value, source.scope) for word in words_of(value)]
            case Parameter() if source.scope in self._callers:
                return self._passed(source, *self._callers[source.scope])
            case Parameter() if source.node.arg != source.scope.receiver:
                self.unbound.add(source)
        return [HOLE]

    def _passed(self, parameter: Parameter, call: Call, is_bound: bool) -> list[Value]:
        function, node = parameter.scope, parameter.node
        assert isinstance(function.node, Function)
        declared, given = function.node.args, call.node.args
        positional = [*declared.posonlyargs, *declared.args][is_bound:]
        if node is declared.vararg:
            return self.values(ast.List(given[len(positional) :], ast.Load()), call.scope)
        if argument := call.argument(positional.index(node) if node in positional else None, node.arg):
            return self.values(argument, call.scope)
        if any(isinstance(each, ast.Starred) for each in given):
            return [HOLE]
        defaults: dict[ast.arg, ast.expr | None] = dict(
            zip(declared.kwonlyargs, declared.kw_defaults, strict=True)
        )
        defaults.update(zip(reversed(positional), reversed(declared.defaults), strict=False))
        return self.values(defaults.get(node), function.parent or function)

    def _called(self, call: Call) -> Iterable[Value]:
        func, given, scope = call.node.func, call.node.args, call.scope
        match self._names.library_name(func, scope), func:
            case "shlex.split", _:
                return map(_split, self.values(call.argument(0), scope))
            case "shlex.join" | "subprocess.list2cmdline", _:
                return map(text_of, self.values(call.argument(0), scope))
            case "os.path.join", _:
                parts = self.values(ast.List(given, ast.Load()), scope)
                return ("/".join(words_of(value)) for value in parts)
            case "os.getenv" | "os.environ.get", _:
                return [*self.values(call.argument(1, "default"), scope), HOLE]
            case _, ast.Attribute(attr="split", value=text) if not given or ast.unparse(given[0]) == "' '":
                return (tuple(text_of(value).split()) for value in self.values(text, scope))
            case _, ast.Attribute(attr="join", value=ast.Constant(value=str(glue))):
                return (glue.join(words_of(value)) for value in self.values(call.argument(0), scope))
            case _, ast.Attribute(attr="format", value=text):
                return (self._format(text_of(value), call) for value in self.values(text, scope))
            case _, ast.Attribute(attr=method, value=text) if method in _UNCHANGING_METHODS:
                return self.values(text, scope)
        if last_word(func) in _CONVERSIONS:
            return self.values(call.argument(0, "url"), scope)
        if last_word(func) == "map" and len(given) == 2:
            return self.values(given[1], scope)
        callee = self._names.callee(call)
        function = callee.function if isinstance(callee, Method) else callee
        if not isinstance(function, Scope) or function in self._callers:
            return []
        self._callers[function] = (call, isinstance(callee, Method))
        returned = [value for each in function.results for value in self._held(each)]
        del self._callers[function]
        return returned

    def _format(self, template: str, call: Call) -> str:
        numbers = iter(range(len(template)))

        def fill(field: re.Match[str]) -> str:
            key = field[1] or str(next(numbers))
            node = call.argument(int(key[:9]) if key.isdecimal() else None, key)
            return text_of(self.values(node, call.scope)[0])

        return _BRACES.sub(fill, template)


def _keeps_items(item: ast.expr, target: ast.expr) -> bool:
    """As `str(word) for word in …` does."""
    if isinstance(item, ast.Call) and len(item.args) == 1:
        item = item.args[0]
    return isinstance(item, ast.Name) and item.id == last_word(target)


def _operate(left: Value, operator: ast.operator, right: Value) -> Value:
    if isinstance(operator, ast.Div):
        return f"{text_of(left)}/{text_of(right)}"
    if isinstance(operator, ast.Mod):
        fillers = iter(words_of(right))
        return _PERCENT.sub(lambda _: next(fillers, HOLE), text_of(left))
    if isinstance(left, str) and isinstance(right, str):
        return left + right
    return words_of(left) + words_of(right)


def _split(value: Value) -> Value:
    try:
        return tuple(shlex.split(text_of(value)))
    except ValueError:
        return tuple(text_of(value).split())
