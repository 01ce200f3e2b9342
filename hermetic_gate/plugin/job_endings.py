"""What goes wrong in a job outside its tests fails the run, as it would in one process. xdist passes over it."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Generator
from typing import Any

import pytest

from . import messages
from .link import Link


class OwnStatus:
    """In a worker. It exits with a status other than 0 only for a reason that is no test's failure."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._of_tests = 0
        self._own = 0
        self._pid = os.getpid()
        atexit.register(self._exit)  # now, so that it comes after the suite's own

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        """As in `ExitStatus`, a failure that may yet be excused does not hide a hook's verdict."""
        yield
        ended = messages.TestsEnded(failed=0, is_under_make=False)
        if session.testsfailed and self._link.ask(ended, messages.Closing).sets_failures_aside:
            session.testsfailed = 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> Generator[None, Any, None]:
        self._of_tests = exitstatus
        self._link.tell(messages.PhaseEntered("exit"))
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is not None:
            traceback.print_exception(*outcome.excinfo)
            self._own = 1
        elif outcome.get_result() != self._of_tests:
            self._own = int(outcome.get_result())

    def _exit(self) -> None:
        if self._own and self._pid == os.getpid():
            sys.stderr.flush()
            os._exit(self._own)


class Endings:
    """In the controller."""

    def __init__(self, has_a_test: Callable[[Any], bool], wait_for: Callable[[Any], int | None]) -> None:
        self._has_a_test = has_a_test
        self._wait_for = wait_for
        self._finished: list[Any] = []
        self._problems: list[str] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error is None:
            self._finished.append(node)
        elif not self._has_a_test(node) and node not in self._finished:
            self._problems.append(f"the worker {node.gateway.id} died outside a test")

    def judge(self, session: pytest.Session) -> None:
        """Once the tests have run. Left to itself, execnet would cut a slow ending short."""
        for node in self._finished:
            with contextlib.suppress(Exception):  # its status tells
                node.channel.waitclose()
            node.gateway.exit()
        for node in self._finished:
            if code := self._wait_for(node):
                how = f"died of signal {-code}" if code < 0 else f"exited with status {code}"
                self._problems.append(f"the worker {node.gateway.id} {how} after its tests")
        session.testsfailed += len(self._problems)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for problem in self._problems:
            terminalreporter.write_line(f"gate: {problem}", red=True)
