"""The inside half of a test's bound. gate keeps the time; this gives it stacks, and fails the test.

It uses two real-time signals and no thread, so SIGALRM, fork and unshare stay the suite's to use.
"""

from __future__ import annotations

import contextlib
import faulthandler
import fcntl
import posix
import signal
import sys
from types import FrameType

import pytest

from . import overdue_file, stacks_file
from .link import HIGH_DESCRIPTOR, Link
from .ownership import Ownership

_PHASES = ("pytest_runtest_setup", "pytest_runtest_call", "pytest_runtest_teardown")


class Bounds:
    def __init__(self, link: Link, ownership: Ownership, folder: str) -> None:
        self._link = link
        self._ownership = ownership
        self._overdue = overdue_file(folder, link.welcome["runner"])
        self._open, self._read, self._close = posix.open, posix.read, posix.close
        self._message: str | None = None
        with contextlib.suppress(AttributeError, OSError, ValueError):  # not Linux, or not the main thread
            stacks, interrupt = signal.SIGRTMAX - 3, signal.SIGRTMAX - 4
            signal.signal(interrupt, self._interrupt)
            with open(stacks_file(folder, link.welcome["runner"]), "ab") as file:
                # It stays open to the very end, for a hang at exit.
                faulthandler.register(stacks, fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR))
            link.send("signals", stacks=stacks, interrupt=interrupt)

    def pytest_sessionstart(self) -> None:
        if sys.gettrace() is not None and {"pydevd", "debugpy"} & sys.modules.keys():
            self._link.send("debugger", active=True, for_good=True)

    def pytest_enter_pdb(self) -> None:
        self._link.send("debugger", active=True)

    def pytest_leave_pdb(self) -> None:
        self._link.send("debugger", active=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """The test fails even if it caught the exception, or if the kill let it pass."""
        if self._message is not None:
            if not report.failed:
                report.outcome, report.longrepr = "failed", self._message
                vars(report).pop("wasxfail", None)
            self._message = None
            self._link.send("came-back")

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        try:
            fd = self._open(self._overdue, posix.O_RDONLY)
        except OSError:
            return
        tag, _, message = self._read(fd, 1 << 16).decode(errors="replace").partition("\n")
        self._close(fd)
        if self._ownership.test is None or tag != str(self._ownership.test.tag):
            return  # it has ended meanwhile
        self._message = message
        while frame is not None and frame.f_code.co_name not in _PHASES:
            frame = frame.f_back
        if frame is not None:  # anywhere else, an exception would end pytest itself
            pytest.fail(message)
