"""Init for `--isolation none`, which has no PID namespace to lean on. Nothing here needs Linux."""

import contextlib
import os

import psutil


def descendants(init: int) -> list[int]:
    """Init's session, and what still descends from init. A double fork into a new session escapes."""
    found = set()
    with contextlib.suppress(psutil.Error):
        found = {child.pid for child in psutil.Process(init).children(recursive=True)}
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            if pid != init and os.getsid(pid) == init:
                found.add(pid)
    return sorted(found)


def signal_descendants(number: int) -> None:
    for pid in descendants(os.getpid()):
        with contextlib.suppress(OSError):
            os.kill(pid, number)
