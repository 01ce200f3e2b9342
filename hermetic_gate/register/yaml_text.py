"""Values as YAML text, such that any YAML reader takes text for text."""

import datetime
import re
from collections.abc import Mapping
from typing import Any

import yaml

from hermetic_gate.register.entries import Entry
from hermetic_gate.register.nodes import Collection, Node
from hermetic_gate.register.reading import KEYS

_PLAIN = re.compile(r"[A-Za-z_/](?:[\w/.()=+*@'<>;\[\],-]|:(?=[^ ])| (?=[^ ]))*(?<!:)", re.ASCII)
_PLAIN_IN_FLOW = re.compile(r"[A-Za-z_/](?:[\w/.()=+*@'<>;-]| (?=[^ ]))*", re.ASCII)
_KEYWORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
_NUMBER_OR_DATE = re.compile(r"(0|[1-9][0-9]*)(\.[0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}")
_NOT_TEXT = {"version", "date", "recheck", "seconds", "runs", "failures", "rate", "low", "high"}
_UNSAFE_IN_FLOW = re.compile(r"[,\[\]{}?]|^:|:$")


class Verbatim(str):
    """YAML text that is written out as it is."""


def as_written(node: Node, text: str, in_flow: bool = False) -> Verbatim:
    """A node of `text` on one line, with its own quotes and type. Aliases are written out."""
    tag = f"!<{node.tag}> " if node.tag else ""
    if type(node) is Collection:
        parts = [as_written(child, text, in_flow=True) for child in node.value]
        if not node.is_mapping:
            return Verbatim(f"{tag}[{', '.join(parts)}]")
        pairs = (f"{key}: {value}" for key, value in zip(parts[::2], parts[1::2], strict=True))
        return Verbatim(tag + "{" + ", ".join(pairs) + "}")
    source = text[node.start_mark.index : node.end_mark.index]
    is_plain = not node.style
    if node.style in ("|", ">") or (is_plain and in_flow and _UNSAFE_IN_FLOW.search(node.value)):
        return Verbatim(tag + _quoted(node.value))
    if node.value and not node.anchor and "\n" not in source:
        return Verbatim(source)
    if "\n" in node.value or node.style == '"':
        return Verbatim(tag + _quoted(node.value))
    if is_plain:
        return Verbatim(tag + (node.value or ("''" if tag else "null")))
    return Verbatim(tag + "'" + node.value.replace("'", "''") + "'")


def fields_of(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in zip(KEYS, entry, strict=True) if value}


def inline(value: object, key: str = "", in_flow: bool = False) -> str:
    if isinstance(value, Verbatim):
        return value
    if isinstance(value, Mapping):
        pairs = (f"{inline(name, in_flow=True)}: {inline(item, name, True)}" for name, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(inline(item, in_flow=True) for item in value) + "]"
    if isinstance(value, bool | datetime.date):
        return str(value).lower()
    text = str(value)
    is_plain = (_PLAIN_IN_FLOW if in_flow else _PLAIN).fullmatch(text) and text.lower() not in _KEYWORDS
    if is_plain or (key in _NOT_TEXT and _NUMBER_OR_DATE.fullmatch(text)):
        return text
    return _quoted(text)


def _quoted(text: str) -> str:
    return yaml.dump(text, default_style='"', allow_unicode=True, width=float("inf")).rstrip("\n")


def after_key(key: str, value: Any, indent: int) -> str:
    """From the colon on, with no newline at the end."""
    if key.lower() == "evidence" and value and isinstance(value, list | tuple):
        return ":" + "".join(f"\n{' ' * indent}  - {inline(row)}" for row in value)
    return f": {inline(value, key)}"


def entry_lines(fields: Mapping[str, Any], dash: int) -> str:
    """`dash` is the column of the list's dashes."""
    lines = (f"{inline(key)}{after_key(key, value, dash + 2)}\n" for key, value in fields.items())
    return f"{' ' * dash}- " + (" " * (dash + 2)).join(lines)
