"""How often Git's own merge conflicts when two branches add entries: `python -m benchmarks.register_merges`."""

from random import Random

from hermetic_gate.register.conflicts import merge_lines
from hermetic_gate.register.editing import HEADER, edit
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.reading import read_document

_TRIALS = 1000


def _with_more(text: str, count: int, random: Random) -> str:
    document = read_document(text)
    names = (f"tests/test_it.py::test_{random.randbytes(5).hex()}" for _ in range(count))
    row = {"machine": "laptop", "outcome": "skipped"}
    return edit(document, [*document.entries, *(Entry(name, "skipped", evidence=(row,)) for name in names)])


def main() -> None:
    random = Random(1)
    for present, added in ((0, 1), (0, 3), (50, 1), (50, 3)):
        conflicts = 0
        base = _with_more(HEADER, present, random)
        for _ in range(_TRIALS):
            ours, theirs = (_with_more(base, added, random) for _ in range(2))
            conflicts += bool(merge_lines(base, ours, theirs, False).conflicts)
        print(f"{present} entries, {added} more on each branch: {conflicts / _TRIALS:.1%} of merges conflict")


if __name__ == "__main__":
    main()
