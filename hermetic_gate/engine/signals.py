"""Turn the signals that ask gate to stop into facts that the loop can wait for."""

import os
import signal
from collections.abc import Callable
from typing import Any, Self

from hermetic_gate.loop import Loop

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Signals:
    def __init__(self, loop: Loop) -> None:
        self.caught: list[int] = []
        self.on_suspend: Callable[[], None] = self.suspend
        self._loop = loop
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        signal.set_wakeup_fd(self._loop.wake_fd, warn_on_full_buffer=False)
        # If the caller ignores it, wait finds no child.
        self._before[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for number in (*_ENDING, signal.SIGTSTP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self._before[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(-1)

    def suspend(self) -> None:
        """Stop gate itself, as Ctrl-Z would have, with every deadline on hold."""
        self._loop.pause("suspended")
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, self._handle)
        self._loop.resume("suspended")

    def _handle(self, number: int, frame: object) -> None:
        if number == signal.SIGTSTP:
            self._loop.post(lambda: self.on_suspend())
        else:
            self.caught.append(number)
            self._loop.post(lambda: None)
