"""The command in its jail: what init says of it, job control, and the ways to end it."""

import signal

from hermetic_gate.engine.signals import Signals
from hermetic_gate.engine.terminal import Terminal
from hermetic_gate.jail.launch import Jail
from hermetic_gate.loop import Loop

TERM_GRACE = 3.0  # seconds between TERM and KILL
INTERRUPT_GRACE = 30.0  # for teardown after Ctrl-C


class Command:
    def __init__(self, loop: Loop, jail: Jail, signals: Signals, terminal: Terminal | None) -> None:
        self.code: int | None = None  # negative after death by a signal
        self.empty = False  # nothing but init is left
        self._loop = loop
        self._jail = jail
        self._signals = signals
        self._terminal = terminal
        self._asked_to_stop = False

    def start(self) -> None:
        self._jail.start()
        self._loop.watch(self._jail.channel, self._hear)
        self._signals.on_suspend = self._ask_to_stop

    def close(self) -> None:
        self._loop.forget(self._jail.channel)
        self._signals.on_suspend = self._signals.suspend

    def interrupt(self) -> None:
        """Pass Ctrl-C on, once, and give teardown time. A second one cuts that short."""
        self._jail.signal_command(signal.SIGINT)
        self._loop.run_until(lambda: self.code is not None or self._is_urgent(), INTERRUPT_GRACE)

    def freeze(self) -> None:
        self._jail.signal_all(signal.SIGSTOP)

    def end_everything(self, grace: float = TERM_GRACE) -> None:
        self._loop.resume_all()
        if not self.empty and not self._is_urgent():
            self._jail.signal_all(signal.SIGTERM)
            self._jail.signal_all(signal.SIGCONT)
            self._loop.run_until(lambda: self.empty or self._is_urgent(), grace)
        if not self.empty:
            self._jail.signal_all(signal.SIGKILL)
            self._loop.run_until(lambda: self.empty, TERM_GRACE)

    def _is_urgent(self) -> bool:
        return len(self._signals.caught) > 1

    def _hear(self) -> None:
        message = self._jail.hear()
        if message is None:  # init was killed, and the kernel has ended all the rest
            self._loop.forget(self._jail.channel)
            self.code, self.empty = -signal.SIGKILL if self.code is None else self.code, True
        elif message.kind == "exited":
            self.code = message.fields["code"]
        elif message.kind == "empty":
            self.empty = True
        elif message.kind == "stopped" and self._asked_to_stop:
            self._stop_too()

    def _ask_to_stop(self) -> None:
        self._asked_to_stop = True
        self._jail.signal_command(signal.SIGTSTP)

    def _stop_too(self) -> None:
        self._asked_to_stop = False
        if self._terminal:
            self._terminal.release()
        self._signals.suspend()
        if self._terminal:
            self._terminal.take()
        self._jail.signal_command(signal.SIGCONT)
