"""A file that processes in the jail append lines to. A shell or a script can speak through it at little cost."""

import os
from collections.abc import Callable

from hermetic_gate.jail.plan import Plan
from hermetic_gate.loop import Loop

_PERIOD = 0.02  # seconds


class Feed:
    """Each line must be one write. The adapter calls `drain` from its own."""

    def __init__(self, plan: Plan, loop: Loop, on_line: Callable[[bytes], None]) -> None:
        name = f"feed-{os.urandom(4).hex()}"
        self.path = str(plan.gate_folder / name)
        self._loop = loop
        self._on_line = on_line
        self._unread = b""
        self._fd = os.open(plan.scratch.gate / name, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(self._fd, 0o666)
        self._timer = loop.after(_PERIOD, self._poll)

    def drain(self) -> None:
        while self._fd >= 0 and (data := os.read(self._fd, 1 << 20)):
            *lines, self._unread = (self._unread + data).split(b"\n")
            for line in lines:
                self._on_line(line)

    def close(self) -> None:
        self.drain()
        self._timer.cancel()
        fd, self._fd = self._fd, -1
        if fd >= 0:
            os.close(fd)

    def _poll(self) -> None:
        self._timer = self._loop.after(_PERIOD, self._poll)
        self.drain()
