"""Merge two registers and their ancestor, entry by entry. Two decisions on one entry are never mixed."""

import bisect
import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from hermetic_gate.register import nodes, yaml_text
from hermetic_gate.register.editing import Source, Splice, edit
from hermetic_gate.register.entries import OPEN, Entry
from hermetic_gate.register.nodes import Invalid
from hermetic_gate.register.pieces import Identity, Piece, put_together, take_apart
from hermetic_gate.register.reading import KEYS, Document, read_document

T = TypeVar("T")

_LIST = "entries:\n"


class Merged(NamedTuple):
    text: str
    conflicts: list[str]  # what each is about; the text has markers for them


# Git's merge of the base, ours and theirs; and whether to keep both sides where they conflict.
MergeLines = Callable[[str, str, str, bool], Merged]


class _Conflict(Exception):
    pass


def merge(base: str, ours: str, theirs: str, merge_lines: MergeLines) -> Merged:
    """Git's own result stands where it has the same entries, since it keeps any layout."""
    by_lines = merge_lines(base, ours, theirs, False)
    try:
        by_entries = _by_entries(base, ours, theirs, merge_lines)
        if by_entries.conflicts:
            return by_entries
        entries = read_document(by_entries.text).entries
    except (Invalid, _Conflict):
        return by_lines
    with contextlib.suppress(Invalid):
        if sorted(map(repr, read_document(by_lines.text).entries)) == sorted(map(repr, entries)):
            return by_lines
    return by_entries


def _by_entries(base: str, ours: str, theirs: str, merge_lines: MergeLines) -> Merged:
    was, mine, other = (take_apart(read_document(text)) for text in (base, ours, theirs))
    pieces, conflicts = [], []
    for identity in _in_order(list(mine.entries), list(other.entries)):
        old, one, two = (each.entries.get(identity) for each in (was, mine, other))
        piece = one or two
        assert piece is not None
        try:
            text = _entry_text(old, one, two)
        except _Conflict:
            text = (
                f"<<<<<<< ours\n{one.text if one else ''}=======\n{two.text if two else ''}>>>>>>> theirs\n"
            )
            conflicts.append(f"{piece.entry.verification} ({piece.entry.cause})")
        pieces.append(piece._replace(text=text))
    indent = next((each.indent for each in (mine, other) if each.indent is not None), 2)
    frame = _frame(was.frame, mine.frame, other.frame, merge_lines)
    return Merged(put_together(frame, pieces, indent), conflicts)


def _frame(base: str, ours: str, theirs: str, merge_lines: MergeLines) -> str:
    """Where only comments are in conflict, both stay."""

    def without_comments(text: str) -> str:
        return "".join(line for line in text.splitlines(True) if not line.lstrip().startswith("#"))

    if merge_lines(without_comments(base), without_comments(ours), without_comments(theirs), False).conflicts:
        raise _Conflict
    text = merge_lines(base, ours, theirs, True).text
    read_document(text)
    return text


def _in_order(ours: list[Identity], theirs: list[Identity]) -> list[Identity]:
    order, known = list(ours), set(ours)
    for identity in theirs:
        if identity not in known:
            bisect.insort(order, identity)
    return order


def _three_way(base: T, ours: T, theirs: T) -> T:
    if ours != theirs and base not in (ours, theirs):
        raise _Conflict
    return theirs if ours == base else ours


def _entry_text(base: Piece | None, ours: Piece | None, theirs: Piece | None) -> str:
    """Empty for an entry that goes."""
    with contextlib.suppress(_Conflict):
        return _three_way(*(piece.text if piece else "" for piece in (base, ours, theirs)))
    was = _read(base.text if base else "")
    if ours is None or theirs is None:  # one side has deleted it, and the other may only have seen it again
        kept = ours or theirs
        assert base is not None and kept is not None
        now = _read(kept.text)
        if _decision(kept.entry) != _decision(base.entry) or _own_keys(now) != _own_keys(was):
            raise _Conflict
        return "".join(f"{comment}\n" for comment in _comments(now) if comment not in _comments(was))

    mine, other = _read(ours.text), _read(theirs.text)
    entry = _entry(base.entry if base else None, ours.entry, theirs.entry)
    if _decision(entry) != _decision(ours.entry):  # the side that decided keeps its own wording
        mine, other = other, mine
    text = _with_own_keys(_read(edit(mine, [entry]).removeprefix(_LIST)), _own_keys(was), _own_keys(other))
    known = {*_comments(was), *_comments(mine)}
    return "".join(f"{comment}\n" for comment in _comments(other) if comment not in known) + text


def _read(text: str) -> Document:
    return read_document(_LIST + text)


def _comments(document: Document) -> list[str]:
    return [comment for _, comment in nodes.comments(document.text)]


def _decision(entry: Entry) -> tuple[object, ...]:
    """The date of an open entry is a run's, not a person's."""
    return entry.disposition, entry.note, entry.machines, None if entry.disposition == OPEN else entry.recheck


def _entry(base: Entry | None, ours: Entry, theirs: Entry) -> Entry:
    was = base or Entry(ours.verification, ours.cause)
    decision = _three_way(_decision(was), _decision(ours), _decision(theirs))
    entry = ours if decision == _decision(ours) else theirs
    if base:
        entry = entry._replace(reason=_three_way(base.reason, ours.reason, theirs.reason))
    if _decision(ours) == _decision(theirs) and ours.recheck == was.recheck:
        entry = entry._replace(recheck=theirs.recheck)
    try:
        measured = _three_way(was.measured, ours.measured, theirs.measured)
    except _Conflict:
        measured = max(ours.measured, theirs.measured, key=lambda row: (row or {}).get("date", ""))
    other = theirs if decision == _decision(ours) else ours
    return entry._replace(measured=measured, evidence=_evidence(was.evidence, entry.evidence, other.evidence))


def _evidence(
    base: Sequence[Mapping[str, str]], one: Sequence[Mapping[str, str]], other: Sequence[Mapping[str, str]]
) -> tuple[Mapping[str, str], ...]:
    """As in any register, one row for each machine class and outcome, unless a row has keys of the user's own."""

    def kind(row: Mapping[str, str]) -> dict[str, str]:
        return {name: row[name] for name in row.keys() - {"date", "commit", "seconds", "run", "excerpt"}}

    rows = [row for row in one if row in other or row not in base]
    return (*rows, *(row for row in other if row not in base and kind(row) not in map(kind, rows)))


def _own_keys(document: Document) -> dict[str, str]:
    """Each as one line."""
    pairs = nodes.pairs(document.nodes[0], "an entry") if document.nodes else {}
    return {
        name: ": ".join(yaml_text.as_written(node, document.text) for node in pair)
        for name, pair in pairs.items()
        if name not in KEYS
    }


def _with_own_keys(document: Document, base: Mapping[str, str], other: Mapping[str, str]) -> str:
    source, node, own = Source(document.text), document.nodes[0], _own_keys(document)
    pairs, splices = nodes.pairs(node, "an entry"), []
    for name in {**own, **other}:
        line = _three_way(base.get(name), own.get(name), other.get(name))
        if line == own.get(name):
            continue
        if name in own:
            key, value = pairs[name]
            end = value.end_mark.index - (source.text[value.end_mark.index - 1] == "\n")
            splices.append(Splice(0, 0, source.comments(key.start_mark.index, end)))
            splices.append(Splice(key.start_mark.index, end, line or ""))
        else:
            at = source.line_end(node.end_mark.index)
            splices.append(Splice(at, at, f"{' ' * nodes.placed(node, 0).start_mark.column}{line}\n"))
    before, _, after = source.spliced(splices).partition(_LIST)
    return before + after
