"""gate's interface to Python and to the shell, as data. Run as a script, it prints that of the gate installed."""

import dis
import inspect
import json

import click

from hermetic_gate import testing
from hermetic_gate.cli.commands import gate
from hermetic_gate.model import errors


def describe() -> dict:
    return {
        "commands": dict(_commands(gate, "gate")),
        "statuses": {name: value for name, value in vars(errors).items() if name.startswith("EXIT_")},
        "testing": {name: _exported(getattr(testing, name)) for name in testing.__all__},
    }


def _commands(command: click.Command, path: str):
    context = click.Context(command)
    arguments, flags = [], {}
    for parameter in command.params:
        facts = _parameter(parameter)
        if isinstance(parameter, click.Argument):
            arguments.append(facts)
            continue
        for name in (*parameter.opts, *parameter.secondary_opts):
            flags[name] = facts | {"takes a value": not parameter.is_flag, "repeats": parameter.multiple}
    yield path, {"arguments": arguments, "flags": flags}
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{path} {name}")


def _parameter(parameter: click.Parameter) -> dict:
    default = parameter.default
    return {
        "required": parameter.required,
        "values": parameter.nargs,
        # Versions of click spell "not given" in several ways.
        "default": default if isinstance(default, str | int) and default is not False else None,
        "choices": dict.fromkeys(getattr(parameter.type, "choices", ()), True),
    }


def _exported(thing) -> dict:
    if not inspect.isclass(thing):
        return {"parameters": _signature(thing)}
    members = {}
    for owner in reversed(thing.__mro__):
        is_gates = owner.__module__.startswith("hermetic_gate")
        for name, member in vars(owner).items():
            if is_gates and inspect.isfunction(member):
                members |= {each: {} for each in _attributes_set_by(member) if each not in members}
                if name in ("__init__", "__new__", "__call__") or not name.startswith("_"):
                    members[name] = {"parameters": _signature(member)}
            elif name in ("__enter__", "__exit__") or not name.startswith("_"):
                members[name] = {}
    for name in getattr(thing, "__annotations__", ()):
        if not name.startswith("_"):
            members.setdefault(name, {})
    if issubclass(thing, tuple):
        return {"parameters": _signature(thing), "members": members}
    return {"members": members}


def _attributes_set_by(method) -> list[str]:
    stored = (step.argval for step in dis.get_instructions(method) if step.opname == "STORE_ATTR")
    return [name for name in stored if not name.startswith("_")] if method.__name__ == "__init__" else []


def _signature(function) -> list[dict]:
    return [
        {
            "name": each.name,
            "kind": each.kind.description,
            "required": each.default is each.empty
            and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD),
            "default": None if each.default is each.empty else repr(each.default),
        }
        for each in inspect.signature(function).parameters.values()
    ]


if __name__ == "__main__":
    print(json.dumps(describe()))
