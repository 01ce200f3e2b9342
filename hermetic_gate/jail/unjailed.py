"""What init does without a PID namespace. Only adopting orphans needs Linux."""

import contextlib
import os

import psutil


def adopt_orphans() -> None:
    from hermetic_gate.linux import libc

    libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 1)


def descendants(init: int) -> list[int]:
    """Init's session, and what still descends from init. Unless init adopts orphans, a daemon escapes."""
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
