"""What `home-files` copies is in no tree, so a proof has to remember it."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path


def sources(entries: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Each path of these entries, with what it leads to. A link to a folder outside the home is not entered."""
    home = os.path.realpath(os.path.expanduser("~"))

    def visit(path: str, above: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        real = Path(os.path.realpath(path))
        yield path, real
        leads_away = above and not any(real.is_relative_to(each) for each in (home, above[0]))
        is_loop = any(folder.is_relative_to(real) for folder in above)
        if os.path.isdir(real) and os.access(real, os.R_OK) and not leads_away and not is_loop:
            for name in sorted(os.listdir(real)):
                yield from visit(f"{path}/{name}", [*above, real])

    for entry in entries:
        yield from visit(entry, [])


def digest_of(entries: Sequence[str]) -> str:
    """Empty without any."""
    digest = hashlib.sha256()
    for path, real in sources(entries):
        digest.update(os.fsencode(f"{path}\0{real}\0{_content(real)}\0"))
    return digest.hexdigest() if entries else ""


def _content(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return f"{os.access(path, os.X_OK)} {hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError:
        return ""
