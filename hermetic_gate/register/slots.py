"""Comment lines that keep new entries apart, since Git merges two changes only if a line stands between them."""

import re

from hermetic_gate.register.entries import Entry

COUNT = 61  # a prime, so that keys which differ in one letter or digit never share a slot
LINE = re.compile(r"^[ \t]*# slot (\d{1,4})[ \t]*\n", re.MULTILINE)

_ADVICE = "# Each new entry goes to one of these slots, so that branches merge. Leave them in."


def lines(indent: int) -> str:
    texts = [_ADVICE, *(f"# slot {number}" for number in range(1, COUNT + 1))]
    return "".join(f"{' ' * indent}{text}\n" for text in texts)


def slot_for(entry: Entry, present: list[int]) -> int:
    """Its own, or if somebody has deleted that, the next."""
    own = int.from_bytes(" ".join(entry.key).encode()) % COUNT + 1
    return min(present, key=lambda number: (number < own, number))
