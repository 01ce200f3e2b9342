"""Change the register's text as little as possible, so that comments, order and layout stay."""

import bisect
import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hermetic_gate.register import nodes, spelling
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.nodes import Collection, Invalid, Node
from hermetic_gate.register.reading import KEYS, VERSION, Document, read_document

HEADER = f"""\
# What runs of gate have left unconfirmed. Commit this file; edit it by hand or with `gate register`.
version: {VERSION}
entries:
"""


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def edit(document: Document, entries: Sequence[Entry]) -> str:
    """`entries` are the document's, changed or not, and then the new ones. The result is checked by reading it."""
    if document.is_plain and "entries" in document.top:
        with contextlib.suppress(Invalid):
            text = _spliced(document, entries)
            if _same(read_document(text).entries, entries):
                return text
    text = _rewritten(document, entries)
    if not _same(read_document(text).entries, entries):
        raise RuntimeError("the changed register does not read back as it should, so it was not written")
    return text


def _same(read: Sequence[Entry], wanted: Sequence[Entry]) -> bool:
    return sorted(map(repr, read)) == sorted(map(repr, wanted))


def _spliced(document: Document, entries: Sequence[Entry]) -> str:
    text = document.text if document.text.endswith("\n") else document.text + "\n"
    dashes = [text.rindex("-", 0, node.start_mark.index) for node in document.nodes]
    column = dashes[0] - _line_start(text, dashes[0]) if dashes else 2
    splices: list[Splice] = []
    for node, dash, old, new in zip(document.nodes, dashes, document.entries, entries, strict=False):
        if old != new and node.flow_style:
            start, end = _line_start(text, dash), node.end_mark.index
            lines = _comments(text, node, start, end) + spelling.entry_lines(_merged(node, new), column)
            splices.append(Splice(start, end, lines.rstrip("\n")))
        elif old != new:
            splices += _field_splices(text, node, old, new)

    key, listing = document.top["entries"]
    if not document.nodes:
        splices.append(Splice(key.end_mark.index, listing.end_mark.index, ":"))
    keys = [entry.key for entry in document.entries]
    for entry in sorted(entries[len(keys) :], key=lambda entry: entry.key):
        place = bisect.bisect(keys, entry.key)
        at = (
            _above_comments(text, dashes[place])
            if place < len(keys)
            else _line_end(text, listing.end_mark.index)
        )
        splices.append(Splice(at, at, spelling.entry_lines(spelling.fields_of(entry), column)))

    parts, done = [], 0
    for splice in sorted(splices, key=lambda splice: splice[:2]):
        parts += [text[done : splice.start], splice.text]
        done = max(done, splice.end)
    return "".join(parts) + text[done:]


def _field_splices(text: str, node: Node, old: Entry, new: Entry) -> Iterator[Splice]:
    present, indent = nodes.pairs(node, "an entry"), node.start_mark.column
    # Keys that are there go first, so that a row joins the evidence before a new key goes below it.
    changes = [(name, was, now) for name, was, now in zip(KEYS, old, new, strict=True) if was != now]
    for name, was, now in sorted(changes, key=lambda change: change[0] not in present):
        if name not in present:
            later = [present[other][0] for other in KEYS[KEYS.index(name) :] if other in present]
            later = [key for key in later if key is not node.value[0]]
            at = (
                _above_comments(text, later[0].start_mark.index)
                if later
                else _line_end(text, node.end_mark.index)
            )
            yield Splice(at, at, f"{' ' * indent}{name}{spelling.after_key(name, now, indent)}\n")
            continue
        key, value = present[name]
        end = value.end_mark.index - (text[value.end_mark.index - 1] == "\n")
        is_block_list = type(value) is Collection and not value.flow_style and not value.is_mapping
        if name == "evidence" and is_block_list and isinstance(was, tuple) and isinstance(now, tuple):
            dash = text.rindex("-", 0, value.value[0].start_mark.index)
            margin, at = text[_line_start(text, dash) : dash], _line_end(text, end)
            yield Splice(at, at, "".join(f"{margin}- {spelling.inline(row)}\n" for row in now[len(was) :]))
            continue
        start = _line_start(text, key.start_mark.index)
        if now:
            yield Splice(start, start, _comments(text, value, key.end_mark.index, end, indent))
            yield Splice(key.end_mark.index, end, spelling.after_key(name, now, indent))
        else:
            end = _line_end(text, end)
            yield Splice(start, end, _comments(text, value, key.end_mark.index, end, indent))


def _rewritten(document: Document, entries: Sequence[Entry]) -> str:
    """For a layout that cannot be spliced. Aliases are written out, and comments move above their entry."""
    text, blocks, done = document.text, [], 0
    for node, entry in zip(document.nodes, entries, strict=False):
        end = max(_line_end(text + "\n", node.end_mark.index), done)
        blocks.append(_comments(text, node, done, end, 2) + spelling.entry_lines(_merged(node, entry), 2))
        done = end
    keys = [entry.key for entry in document.entries]
    for entry in sorted(entries[len(keys) :], key=lambda entry: entry.key, reverse=True):
        blocks.insert(bisect.bisect(keys, entry.key), spelling.entry_lines(spelling.fields_of(entry), 2))
    others = {name: nodes.plain_data(value) for name, (_, value) in document.top.items() if name != "entries"}
    head = "".join(
        f"{name}: {spelling.inline(value, name)}\n" for name, value in others.items() if name != "version"
    )
    rest = _comments(text, None, done, len(text))
    opening = HEADER.replace("entries:", f"{head}entries:")
    return (opening + "".join(blocks) + rest) if document.nodes else (rest + opening + "".join(blocks))


def _merged(node: Node, entry: Entry) -> dict[str, Any]:
    return spelling.fields_of(entry) | {
        key: value for key, value in nodes.plain_data(node).items() if key not in KEYS
    }


def _comments(text: str, node: Node | None, start: int, end: int, indent: int = 0) -> str:
    """The comments in a stretch of text, as lines. A # inside one of the node's values is none."""
    stretch, to_do = list(text[start:end]), [node] if node else []
    while to_do:
        if type(each := to_do.pop()) is Collection:
            to_do += each.value
        else:
            for index in range(max(each.start_mark.index, start), min(each.end_mark.index, end)):
                stretch[index - start] = " "
    found = re.findall(r"(?<!\S)#.*", "".join(stretch))
    return "".join(f"{' ' * indent}{comment}\n" for comment in found if not HEADER.startswith(f"{comment}\n"))


def _line_start(text: str, index: int) -> int:
    return text.rfind("\n", 0, index) + 1


def _line_end(text: str, index: int) -> int:
    return text.index("\n", index - 1) + 1


def _above_comments(text: str, index: int) -> int:
    """The start of this line, or of the comments that lead up to it."""
    start = _line_start(text, index)
    while start and text[(above := _line_start(text, start - 1)) : start].lstrip().startswith("#"):
        start = above
    return start
