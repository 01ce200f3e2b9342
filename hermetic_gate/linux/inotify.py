"""The kernel's reports of what is done to files."""

import contextlib
import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from hermetic_gate.linux import libc

IN_ACCESS = 0x001
IN_MODIFY = 0x002
IN_CLOSE_NOWRITE = 0x010
IN_MOVED_TO = 0x080
IN_CREATE = 0x100
IN_Q_OVERFLOW = 0x4000
IN_IGNORED = 0x8000
IN_ISDIR = 0x40000000
IN_ONESHOT = 0x80000000

_HEADER = struct.Struct("iIII")


class Event(NamedTuple):
    watch: int
    mask: int
    name: str  # in the folder that is watched; empty for the watched thing itself


def create() -> int:
    return libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)


def read_events(fd: int) -> Iterator[Event]:
    """Those that are queued."""
    with contextlib.suppress(BlockingIOError):
        while data := os.read(fd, 1 << 16):
            offset = 0
            while offset < len(data):
                watch, mask, _, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                yield Event(watch, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0")))
