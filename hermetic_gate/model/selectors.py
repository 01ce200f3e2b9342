"""Selectors, which pick owners: tests, `fixture:NAME`, `collection` and `session`, or `program:NAME`."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence

EVERYTHING = "*"
PROGRAM = "program:"
FIXTURE = "fixture:"

_BARE_WITH_PARAMETERS = re.compile(r"[^/:\[]+(?=\[(.*\]\**)?\Z)", re.DOTALL)


def parse(text: str) -> str:
    """The selector in its plain spelling. Raises ValueError."""
    selector = text.strip().removeprefix("./")
    if selector in ("", PROGRAM, FIXTURE):
        raise ValueError("the selector is empty; it could be a node id, a test's name, a file, a folder or *")
    return selector


def split_rule(text: str) -> tuple[str, str] | None:
    """Split `SELECTOR=VALUE` at the first = outside brackets."""
    depth = 0
    for index, character in enumerate(text):
        depth = max(depth + (character == "[") - (character == "]"), 0)
        if character == "=" and depth == 0:
            parameters = split_id(text[:index])[1].rstrip("* ")
            if parameters[-1:] in ("", "]") or "]=" not in text[index:]:
                return text[:index], text[index + 1 :]
            break
    selector, bracket, value = text.rpartition("]=")  # parameters need not have their brackets in pairs
    return (selector + "]", value) if bracket else None


def split_id(node_id: str) -> tuple[str, str]:
    """A node id or selector, and its parameters with their brackets. A folder may have brackets too."""
    if bare := _BARE_WITH_PARAMETERS.match(node_id):
        return bare[0], node_id[bare.end() :]
    names = node_id.find("::")
    bracket = node_id.find("[", names) if names >= 0 else -1
    return (node_id, "") if bracket < 0 else (node_id[:bracket], node_id[bracket:])


def file_of(node_id: str) -> str:
    return node_id.partition("::")[0]


def is_bare_name(selector: str) -> bool:
    return not re.search(r"[/:.]", split_id(selector)[0])


def picks(selector: str, owner: str | None, programs: Sequence[str] = ()) -> bool:
    """`programs` are the names of the process and of its parents."""
    if selector in (EVERYTHING, owner):
        return True
    if selector.startswith(PROGRAM):
        return any(map(_pattern(selector.removeprefix(PROGRAM), r"\Z"), programs))
    return owner is not None and _matcher(selector)(owner)


def overlap(one: str, other: str) -> bool:
    return picks(one, other) or picks(other, one)


def picked(selector: str, owners: Iterable[str]) -> list[str]:
    return [owner for owner in owners if picks(selector, owner)]


@functools.lru_cache(maxsize=8192)
def _matcher(selector: str) -> Callable[[str], bool]:
    base, parameters = split_id(selector)
    if parameters.rstrip("*").endswith("]"):
        parameters = parameters.rstrip("*")
    whole = _pattern(base, r"\Z")
    prefix = whole if parameters else _pattern(base, "" if base.endswith(("/", "::")) else r"(?=\Z|/|::)")
    may_be_bare = "/" not in base and "::" not in base

    def matches(owner: str) -> bool:
        node, given = split_id(owner)
        if parameters and not (given == parameters or (parameters == "[" and given)):
            return False
        _, has_names, name = node.rpartition("::")
        return bool(prefix(node) or (may_be_bare and has_names and whole(name)))

    return matches


@functools.lru_cache(maxsize=8192)
def _pattern(glob: str, ending: str) -> Callable[[str], object]:
    first, *rest = map(re.escape, re.split(r"\*+(?![^\[]*\])", glob))
    # Atomic groups keep the match linear, however many stars there are.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + "".join(f".*{part}" for part in rest[-1:]) + ending, re.DOTALL).match
