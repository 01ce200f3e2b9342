"""Write a file so that a reader, a crash or a full disk finds either the old one or the new one."""

import contextlib
import os
import stat
from pathlib import Path


def replace_file(path: Path, content: bytes, durable: bool = False) -> None:
    """A link is followed, and an existing file keeps its mode. `durable` also survives a loss of power."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            with contextlib.suppress(FileNotFoundError, PermissionError):
                old = target.stat()
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def remove_drafts(path: Path) -> None:
    """Remove what a killed `replace_file` left. Only for a caller who holds the file's lock."""
    target = Path(os.path.realpath(path))
    for draft in target.parent.glob(f".{target.name}.????????.tmp"):
        draft.unlink(missing_ok=True)
