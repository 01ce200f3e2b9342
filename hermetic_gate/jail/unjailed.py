"""Init for `--isolation none`, which has no PID namespace to lean on. Nothing here needs Linux."""

import contextlib
import os

import psutil


def signal_descendants(number: int) -> None:
    """Reaches init's session, and what still descends from init. A double fork into a new session escapes."""
    me = psutil.Process()
    targets = {child.pid for child in me.children(recursive=True)}
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            if pid != me.pid and (pid in targets or os.getsid(pid) == me.pid):
                os.kill(pid, number)
