"""A register's text, taken apart into its entries and the frame around them, and put together again."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from hermetic_gate.register import nodes, slots
from hermetic_gate.register.editing import Source, in_plain_layout
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.reading import Document

Identity = tuple[tuple[str, str, str], int]  # a key, and how many entries with that key stand before

_ENTRIES = re.compile(r"""( *)["']?entries["']? *:""", re.IGNORECASE)


class Piece(NamedTuple):
    entry: Entry
    text: str  # with the comments above it, and its dash in the first column
    slot: int | None  # 0 above the first, and None in a register without any


class Pieces(NamedTuple):
    frame: str
    entries: dict[Identity, Piece]
    indent: int | None  # of the dashes, if there are any


def take_apart(document: Document) -> Pieces:
    document = in_plain_layout(document)
    source, (key, listing) = Source(document.text), document.top["entries"]
    done = source.line_end(key.end_mark.index)
    frame, pieces, seen, indent = [source.text[:done]], {}, Counter[tuple[str, str, str]](), None
    slot = 0 if slots.LINE.search(source.text, done) else None
    for place, entry in enumerate(document.entries):
        item = nodes.placed(listing, place)
        dash, end = source.dash_of(item), source.line_end(item.end_mark.index)
        indent = dash - source.line_start(dash)
        for line in slots.LINE.finditer(source.text, done, dash):
            frame.append(source.text[done : line.end()])
            done, slot = line.end(), int(line[1])
        text = (
            re.sub(rf"(?m)^ {{1,{indent}}}", "", source.text[done:end]) if indent else source.text[done:end]
        )
        pieces[entry.key, seen[entry.key]] = Piece(entry, text, slot)
        seen[entry.key] += 1
        done = end
    return Pieces("".join(frame) + source.text[done:], pieces, indent)


def put_together(frame: str, pieces: Iterable[Piece], indent: int) -> str:
    lines = [f"{line}\n" for line in frame.removesuffix("\n").split("\n")]
    places = {int(match[1]): place for place, line in enumerate(lines) if (match := slots.LINE.match(line))}
    _, top = min(
        (len(match[1]), place) for place, line in enumerate(lines) if (match := _ENTRIES.match(line))
    )
    for piece in pieces:
        if not places or piece.slot == 0:
            place = top
        else:
            place = places[piece.slot if piece.slot in places else slots.slot_for(piece.entry, list(places))]
        lines[place] += textwrap.indent(piece.text, " " * indent, _is_indented)
    return "".join(lines)


def _is_indented(line: str) -> bool:
    return line != "\n" and not line.startswith(("<<<<<<<", "=======", ">>>>>>>"))
