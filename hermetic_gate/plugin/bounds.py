"""Fail a pytest test that is overdue."""

from __future__ import annotations

from types import FrameType

import pytest

from . import messages
from .link import Link
from .overdue import offer_stacks, tell_of_a_debugger

_PHASES = ("pytest_runtest_setup", "pytest_runtest_call", "pytest_runtest_teardown")


class Bounds:
    def __init__(self, link: Link, folder: str) -> None:
        self._link = link
        self._message: str | None = None
        offer_stacks(link, folder, self._interrupt)

    def pytest_sessionstart(self) -> None:
        tell_of_a_debugger(self._link)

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
