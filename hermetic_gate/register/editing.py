"""Change the register's text as little as possible, so that comments, order and the user's own values stay."""

import bisect
import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from hermetic_gate.register import nodes, slots, yaml_text
from hermetic_gate.register.entries import FIXED, Entry
from hermetic_gate.register.nodes import Collection, Invalid, Node
from hermetic_gate.register.reading import KEYS, VERSION, Document, read_document

_ADVICE = (
    "# What runs of gate have left unconfirmed. Commit this file; edit it by hand or with `gate register`."
)
HEADER = f"{_ADVICE}\nversion: {VERSION}\nentries:\n{slots.lines(2)}"


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    """The register's text, and the places in it."""

    def __init__(self, text: str) -> None:
        self.text = text if text.endswith("\n") else text + "\n"

    @functools.cached_property
    def _comments(self) -> list[tuple[int, str]]:
        return nodes.comments(self.text)

    def comments(self, start: int, end: int, indent: int = 0) -> str:
        """Those that begin in a stretch of the text, as lines."""
        if self.text.find("#", start, end) < 0:
            return ""
        low, high = (bisect.bisect_left(self._comments, (index, "")) for index in (start, end))
        return "".join(f"{' ' * indent}{comment}\n" for _, comment in self._comments[low:high])

    def line_start(self, index: int) -> int:
        return self.text.rfind("\n", 0, index) + 1

    def line_end(self, index: int) -> int:
        return self.text.index("\n", index - 1) + 1

    def dash_of(self, item: Node) -> int:
        """The position of the dash before an item of a block list, perhaps on an earlier line."""
        start = self.line_start(item.start_mark.index)
        line = self.text[start : item.start_mark.index]
        while start and not line.lstrip().startswith("-"):
            start, end = self.line_start(start - 1), start
            line = self.text[start:end]
        return start + len(line) - len(line.lstrip())

    def above_comments(self, index: int, previous: Node) -> int:
        """The start of this line, or of the comments between it and the previous node."""
        start = self.line_start(index)
        while start and (above := self.line_start(start - 1)) >= previous.end_mark.index:
            if not self.text[above:start].lstrip().startswith("#"):
                break
            start = above
        return start

    def spliced(self, splices: Iterable[Splice]) -> str:
        parts, done = [], 0
        for splice in sorted(splices, key=lambda splice: splice[:2]):
            parts += [self.text[done : splice.start], splice.text]
            done = max(done, splice.end)
        return "".join(parts) + self.text[done:]


def edit(document: Document, entries: Sequence[Entry]) -> str:
    """`entries` are the document's, changed or not, and then the new ones. The result is checked by reading it."""
    for lay_out in (_in_block_style, _rewritten):
        with contextlib.suppress(Invalid):
            changed = read_document(_spliced(_with_slots(lay_out(document, entries)), entries))
            if _holds(changed, entries) and _own_values(changed) == _own_values(document):
                return changed.text
    raise RuntimeError("the changed register does not read back as it should, so it was not written")


def clear(document: Document, is_cleared: Callable[[Entry], bool]) -> Document:
    """Delete these entries, and keep their comments. One with a note or keys of the user's own is fixed instead."""
    places, entries = [], list(document.entries)
    for place, (node, entry) in enumerate(zip(document.nodes, document.entries, strict=True)):
        if is_cleared(entry) and (entry.note or nodes.pairs(node, "an entry").keys() - KEYS):
            entries[place] = entry._replace(disposition=FIXED, recheck=None)
        elif is_cleared(entry):
            places.append(place)
    if entries != document.entries:
        document = read_document(edit(document, entries))
    if not places:
        return document
    staying = [entry for place, entry in enumerate(entries) if place not in places]
    for lay_out in (_in_block_style, _rewritten):
        with contextlib.suppress(Invalid):
            changed = read_document(_without(lay_out(document, entries), places))
            if _holds(changed, staying) and _own_values(changed) == _own_values(document):
                return changed
    raise RuntimeError("the cleared register does not read back as it should, so it was not written")


def _without(document: Document, places: Sequence[int]) -> str:
    source, splices = Source(document.text), []
    for place in places:
        item = nodes.placed(document.top["entries"][1], place)
        dash = source.dash_of(item)
        start, end = source.line_start(dash), source.line_end(item.end_mark.index)
        splices.append(Splice(start, end, source.comments(start, end, dash - start)))
    return source.spliced(splices)


def in_plain_layout(document: Document) -> Document:
    """Each entry has lines of its own, and can be read without the others."""
    has_flow = any(node.flow_style for node in document.nodes)
    if document.nodes and (
        nodes.has_aliases(document.text) or has_flow or not _is_block_list(document.top["entries"][1])
    ):
        return _rewritten(document, document.entries)
    with contextlib.suppress(Invalid):
        return _in_block_style(document, document.entries)
    return _rewritten(document, document.entries)


def _with_slots(document: Document) -> Document:
    """A register gets them with its first entry, or never."""
    source, (key, _) = Source(document.text), document.top["entries"]
    if document.nodes or _slot_lines(source, document):
        return document
    at = source.line_end(key.end_mark.index)
    return read_document(source.spliced([Splice(at, at, slots.lines(key.start_mark.column + 2))]))


def _slot_lines(source: Source, document: Document) -> list[re.Match[str]]:
    """Those below which an entry can stand."""
    key, listing = document.top["entries"]
    later = (each.start_mark.index for each, _ in document.top.values())
    end = min((index for index in later if index > key.start_mark.index), default=len(source.text))
    items = (nodes.placed(listing, place) for place in range(len(document.nodes)))
    edges = [index for item in items for index in (item.start_mark.index, item.end_mark.index)]
    lines = slots.LINE.finditer(source.text, key.end_mark.index, end)
    return [line for line in lines if bisect.bisect(edges, line.start()) % 2 == 0]


def _holds(document: Document, wanted: Sequence[Entry]) -> bool:
    return sorted(map(repr, document.entries)) == sorted(map(repr, wanted))


def _own_values(document: Document) -> list[tuple[str, str]]:
    """The keys that gate has no use for, with their values. An alias could carry a change into one."""
    found = [pair for name, pair in document.top.items() if name not in ("version", "entries")]
    for node in document.nodes:
        if any(key.value not in KEYS for key in node.value[::2]):
            found += [pair for name, pair in nodes.pairs(node, "an entry").items() if name not in KEYS]
    return sorted((key.value, _content(value)) for key, value in found)


def _content(node: Node) -> str:
    if type(node) is Collection:
        return f"[{','.join(map(_content, node.value))}]"
    return repr("" if nodes.is_empty(node) else node.value.rstrip("\n"))


def _in_block_style(document: Document, entries: Sequence[Entry]) -> Document:
    """The list, and each entry that is to change, gets lines of its own. The rest of the text stays."""
    source = Source(document.text)
    if not document.top:
        return _rewritten(document, entries)
    if "entries" not in document.top:
        return read_document(source.text + "entries:\n")
    key, listing = document.top["entries"]
    if not _is_block_list(listing):
        start, end = key.end_mark.index, listing.end_mark.index
        if not document.nodes and not source.comments(start, end):
            return read_document(source.spliced([Splice(start, end, ":")]))
        end = source.line_end(end)
        blocks = _blocks(source, document.nodes, start, end, key.start_mark.column + 2)
        return read_document(source.spliced([Splice(start, end, f":\n{blocks}")]))
    splices = []
    for place, (node, old, new) in enumerate(zip(document.nodes, document.entries, entries, strict=False)):
        item = nodes.placed(listing, place)
        if old != new and (node.flow_style or item is not node):
            dash = source.dash_of(item)
            start, end = source.line_start(dash), item.end_mark.index
            lines = source.comments(start, end, dash - start) + _block(source, node, dash - start)
            splices.append(Splice(start, end, lines.removesuffix("\n")))
    return read_document(source.spliced(splices)) if splices else document


def _rewritten(document: Document, entries: Sequence[Entry]) -> Document:
    """For a layout that cannot be spliced. Aliases are written out, and comments move above their entry."""
    source = Source(document.text)
    start = document.top["entries"][0].start_mark.index if document.nodes else len(source.text)
    lines = [source.comments(0, start)]
    if _ADVICE not in source.text:
        lines.append(f"{_ADVICE}\n")
    if "version" not in document.top:
        lines.append(f"version: {VERSION}\n")
    for name, pair in document.top.items():
        if name != "entries":
            lines.append(": ".join(yaml_text.as_written(node, source.text) for node in pair) + "\n")
    lines += ["entries:\n", _blocks(source, document.nodes, start, len(source.text), 2)]
    return read_document("".join(lines))


def _blocks(source: Source, entries: Sequence[Node], start: int, end: int, dash: int) -> str:
    """The entries in block style, with the comments of this stretch above the entry that each was in."""
    blocks = []
    for node in entries:
        stop = min(max(source.line_end(node.end_mark.index), start), end)
        blocks.append(source.comments(start, stop, dash) + _block(source, node, dash))
        start = stop
    return "".join(blocks) + source.comments(start, end, dash)


def _block(source: Source, entry: Node, dash: int) -> str:
    fields: dict[str, Any] = {}
    for name, (key, value) in nodes.pairs(entry, "an entry").items():
        written: Any = yaml_text.as_written(value, source.text)
        if name == "evidence":
            written = [yaml_text.as_written(row, source.text) for row in nodes.items(value)]
        fields[yaml_text.as_written(key, source.text)] = written
    return yaml_text.entry_lines(fields, dash)


def _is_block_list(node: Node) -> bool:
    return type(node) is Collection and not node.flow_style and not node.is_mapping


def _spliced(document: Document, entries: Sequence[Entry]) -> str:
    """The document is in block style wherever it changes."""
    source, splices = Source(document.text), list[Splice]()
    for node, old, new in zip(document.nodes, document.entries, entries, strict=False):
        if old != new:
            splices += _field_splices(source, node, old, new)

    key, listing = document.top["entries"]
    items = [nodes.placed(listing, place) for place in range(len(document.nodes))]
    column = key.start_mark.column + 2
    if items:
        dash = source.dash_of(items[0])
        column = dash - source.line_start(dash)
    keys = [entry.key for entry in document.entries]
    starts = [item.start_mark.index for item in items]
    lines = _slot_lines(source, document) if entries[len(keys) :] else []
    ends = [*(line.start() for line in lines[1:]), len(source.text)]
    stretches = {int(line[1]): (line.end(), end) for line, end in zip(lines, ends, strict=False)}
    for entry in sorted(entries[len(keys) :], key=lambda entry: entry.key):
        start, end = stretches[slots.slot_for(entry, list(stretches))] if lines else (0, len(source.text))
        first, last = bisect.bisect_left(starts, start), bisect.bisect_left(starts, end)
        place = bisect.bisect(keys, entry.key, first, last)
        if place < last:
            at = source.above_comments(source.dash_of(items[place]), items[place - 1] if place else key)
        elif end < len(source.text):
            at = end
        else:
            at = source.line_end(listing.end_mark.index)
        at = max(at, start)
        splices.append(Splice(at, at, yaml_text.entry_lines(yaml_text.fields_of(entry), column)))
    return source.spliced(splices)


def _field_splices(source: Source, node: Node, old: Entry, new: Entry) -> Iterator[Splice]:
    present = nodes.pairs(node, "an entry")
    # Where the entry's own keys are. The others come from a merge, and can only be overridden.
    places = {name: node.value.index(key) for name, (key, _) in present.items() if key in node.value[::2]}
    indent = nodes.placed(node, 0).start_mark.column
    # Keys that are there go first, so that a row joins the evidence before a new key goes below it.
    changes = [(name, was, now) for name, was, now in zip(KEYS, old, new, strict=True) if was != now]
    for name, was, now in sorted(changes, key=lambda change: change[0] not in places):
        written: Any = now
        if name in present and isinstance(now, tuple):
            written = _with_items_as_written(source, present[name][1], was, now)
        if name in places:
            yield from _value_splices(source, node, places[name], name, was, now, written)
            continue
        at = source.line_end(node.end_mark.index)
        if later := [places[other] for other in KEYS[KEYS.index(name) :] if places.get(other)]:
            key, previous = nodes.placed(node, later[0]), nodes.placed(node, later[0] - 1)
            at = source.above_comments(key.start_mark.index, previous)
        yield Splice(at, at, f"{' ' * indent}{name}{yaml_text.after_key(name, written or '', indent)}\n")


def _value_splices(
    source: Source, entry: Node, place: int, name: str, was: Any, now: Any, written: Any
) -> Iterator[Splice]:
    key, value = nodes.placed(entry, place), nodes.placed(entry, place + 1)
    indent = key.start_mark.column
    end = value.end_mark.index - (source.text[value.end_mark.index - 1] == "\n")
    if name == "evidence" and _is_block_list(value) and now[: len(was)] == was:
        dash, at = source.dash_of(nodes.placed(value, 0)), source.line_end(end)
        margin = " " * (dash - source.line_start(dash))
        yield Splice(at, at, "".join(f"{margin}- {yaml_text.inline(row)}\n" for row in now[len(was) :]))
        return
    start = source.line_start(key.start_mark.index)
    is_needed = place == 0 or any(
        each.value == "<<" for each in entry.value[::2]
    )  # for the dash; to override
    if now or is_needed:
        yield Splice(start, start, source.comments(key.end_mark.index, end, indent))
        yield Splice(key.end_mark.index, end, yaml_text.after_key(name, written or "", indent))
    else:
        end = source.line_end(end)
        yield Splice(start, end, source.comments(key.end_mark.index, end, indent))


def _with_items_as_written(source: Source, listing: Node, was: Any, now: Sequence[Any]) -> list[Any]:
    """The new items of a list, in which those that stay have their own text."""
    items = nodes.items(listing)
    if len(items) != len(was):  # one item names several machines
        return list(now)
    texts = {
        repr(old): yaml_text.as_written(item, source.text, True) for old, item in zip(was, items, strict=True)
    }
    return [texts.get(repr(item), item) for item in now]
