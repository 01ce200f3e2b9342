"""The `hook-refs` setting: which pushed refs the hook judges."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from hermetic_gate.model import values


def read(value: object) -> tuple[str, ...]:
    """A pattern that can match no ref is refused, since it would switch the hook off without a word."""
    patterns = tuple(each.strip() for each in values.list_of(values.text)(value))
    if not patterns:
        raise ValueError("the list is empty, so no push would be judged; to have that, uninstall the hook")
    for pattern in patterns:
        name = pattern.removeprefix("!")
        if not name.startswith(("refs/", "*")):
            meant = f"{pattern.removesuffix(name)}refs/heads/{name.removeprefix('heads/')}"
            raise ValueError(f"{pattern!r} is not the full name of a ref, such as {meant!r}")
    return patterns


def is_judged(patterns: Sequence[str], ref: str) -> bool:
    """The last pattern that matches decides. If the first one excludes, the others are in."""
    for pattern in reversed(patterns):
        if fnmatchcase(ref, pattern.removeprefix("!")):
            return not pattern.startswith("!")
    return patterns[0].startswith("!")
