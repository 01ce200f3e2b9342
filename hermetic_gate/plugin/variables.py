"""Take what gate has added out of the variables again."""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping, Sequence


def remove_additions(environ: MutableMapping[str, str], additions: Iterable[Sequence[str]]) -> None:
    """Each addition is a variable's name, a part of its value, and what separates the parts."""
    for name, part, separator in additions:
        value = f"{separator}{environ.get(name, '')}{separator}"
        if f"{separator}{part}{separator}" in value:
            rest = value.replace(f"{separator}{part}{separator}", separator)[len(separator) : -len(separator)]
            if rest:
                environ[name] = rest
            else:
                del environ[name]
