"""Init: starts the command, reaps, and lives only while its channel to gate is open.

In a jail it is PID 1, so its exit ends everything. It imports nothing once it runs, because gate's
own files may be hidden by then.
"""

import contextlib
import errno
import fcntl
import os
import select
import signal
import termios
import warnings  # noqa: F401  (os.execvpe imports it)
from collections.abc import Callable, Mapping
from typing import NamedTuple, NoReturn

from hermetic_gate.jail.channel import Channel
from hermetic_gate.jail.plan import Plan
from hermetic_gate.jail.steps import FILES, step


class Streams(NamedTuple):
    """The command's standard descriptors. One that is in neither collection is inherited."""

    pipes: Mapping[int, int]
    terminal: tuple[int, ...]
    size: tuple[int, int] | None = None  # columns and lines; with these, there is a terminal in any case


class Init:
    def __init__(
        self,
        plan: Plan,
        channel: Channel,
        streams: Streams,
        signal_all: Callable[[int], None],
        before_exec: Callable[[], None],
    ) -> None:
        self._before_exec = before_exec
        self.channel = channel
        self._plan = plan
        self._streams = streams
        self._signal_all = signal_all
        self._terminal: int | None = None
        self._command = 0

    def run(self, fds: dict[str, int], notices: list[str], drop_privileges: Callable[[], None]) -> None:
        os.setsid()
        if self._streams.terminal or self._streams.size:
            with step("open a terminal"):
                fds["terminal"], self._terminal = os.openpty()
                fcntl.ioctl(self._terminal, termios.TIOCSCTTY, 0)
                if size := self._streams.size:
                    termios.tcsetwinsize(self._terminal, size[::-1])
        with step(f"enter {self._plan.cwd}", FILES):
            os.chdir(self._plan.cwd)  # the old one lies under the mounts
        self._plan.when_built()
        self.channel.send("ready", fds, notices=notices)
        for fd in fds.values():
            os.close(fd)
        if self.channel.receive() is None:
            return

        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self._start_command(drop_privileges)
        try:
            self._serve(woken)
        finally:
            self._signal_all(signal.SIGKILL)

    def _start_command(self, drop_privileges: Callable[[], None]) -> None:
        failure, report = os.pipe()
        self._command = os.fork()
        if self._command == 0:
            self._become_command(drop_privileges, report)
        for fd in {report, *self._streams.pipes.values()}:
            os.close(fd)
        number = os.read(failure, 16)
        os.close(failure)
        self.channel.send("started", pid=self._command, errno=int(number or 0))

    def _become_command(self, drop_privileges: Callable[[], None], report: int) -> NoReturn:
        try:
            os.setpgid(0, 0)  # a test that signals its own group reaches nothing of gate's
            if self._terminal is not None:
                signal.signal(signal.SIGTTOU, signal.SIG_IGN)
                os.tcsetpgrp(self._terminal, os.getpid())
                for fd in self._streams.terminal:
                    os.dup2(self._terminal, fd)
            for fd, pipe in self._streams.pipes.items():
                os.dup2(pipe, fd)
            for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            drop_privileges()
            self._before_exec()
            self._plan.limits.apply()
            self._execute()
        except OSError as error:
            os.write(report, str(error.errno).encode())
        finally:
            os._exit(127)

    def _execute(self) -> None:
        command, environ = self._plan.command, self._plan.environ
        try:
            os.execvpe(command[0], command, environ)
        except OSError as error:
            if error.errno != errno.ENOEXEC or error.filename is None:
                raise
            with open(error.filename, "rb") as file:
                if b"\0" in file.read(256):
                    raise
            os.execve("/bin/sh", ["sh", error.filename, *command[1:]], environ)  # a script with no #! line

    def _serve(self, woken: int) -> None:
        poller = select.poll()
        poller.register(woken, select.POLLIN)
        poller.register(self.channel, select.POLLIN)
        while True:
            for fd, _ in poller.poll():
                if fd == woken:
                    os.read(woken, 65536)
                    self._reap()
                elif message := self.channel.receive():
                    self._signal(**message.fields)
                else:
                    return

    def _signal(self, number: int, pids: list[int] | None) -> None:
        if pids is None:
            self._signal_all(number)
        for pid in pids or ():
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
            except ChildProcessError:
                self.channel.send("empty")
                return
            if pid == 0:
                return
            if pid == self._command and os.WIFSTOPPED(status):
                self.channel.send("stopped")
            elif pid == self._command:
                self.channel.send("exited", code=os.waitstatus_to_exitcode(status))
