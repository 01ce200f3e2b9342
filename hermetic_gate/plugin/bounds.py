"""The inside half of a test's bound. gate keeps the time; this gives it stacks, and fails the test.

It uses one real-time signal and no thread, so SIGALRM, fork and unshare stay the suite's to use.
"""

from __future__ import annotations

import contextlib
import faulthandler
import fcntl
import signal
import sys
from types import FrameType

import pytest

from . import messages, stacks_file
from .link import HIGH_DESCRIPTOR, Link

_PHASES = ("pytest_runtest_setup", "pytest_runtest_call", "pytest_runtest_teardown")


class Bounds:
    def __init__(self, link: Link, folder: str) -> None:
        self._link = link
        self._message: str | None = None
        with contextlib.suppress(AttributeError, OSError, ValueError):  # not Linux, or not the main thread
            number = signal.SIGRTMAX - 3
            signal.signal(number, self._interrupt)
            with open(stacks_file(folder, link.terms.worker), "ab") as file:
                # It stays open to the very end, for a hang at exit.
                faulthandler.register(
                    number, fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR), chain=True
                )
            signal.siginterrupt(number, True)  # faulthandler would have a blocked call start again
            link.tell(messages.StacksOffered(number))

    def pytest_sessionstart(self) -> None:
        if sys.gettrace() is not None and {"pydevd", "debugpy"} & sys.modules.keys():
            self._link.tell(messages.Debugger(is_open=True, is_attached=True))

    def pytest_enter_pdb(self) -> None:
        self._link.tell(messages.Debugger(is_open=True))

    def pytest_leave_pdb(self) -> None:
        self._link.tell(messages.Debugger(is_open=False))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """The test fails even if it caught the exception, or if the kill let it pass."""
        if self._message is not None:
            if not report.failed:
                report.outcome, report.longrepr = "failed", self._message
                vars(report).pop("wasxfail", None)
            self._message = None
            self._link.tell(messages.CameBack())

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        """The signal may have woken the test. Asking holds it still until gate has taken its diagnosis."""
        __tracebackhide__ = True
        self._message = self._link.ask(messages.IsOverdue(), messages.Overdue).message
        while frame is not None and frame.f_code.co_name not in _PHASES:
            frame = frame.f_back
        if self._message is not None and frame is not None:  # anywhere else, it would end pytest itself
            pytest.fail(self._message)
