"""Tell gate what pytest collects and runs. Under xdist each worker speaks for its own tests."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Generator
from typing import Any

import pytest

from .attempts import attempts, describe_failure, skip_reason
from .link import Link
from .names import Names

_LISTING_OPTIONS = (
    "collectonly",
    "showfixtures",
    "show_fixtures_per_test",
    "setuponly",
    "setupplan",
    "cacheshow",
)


class Recorder:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._names = Names("/")
        self._session: pytest.Session | None = None
        self._ids: dict[str, str] = {}
        self._reports: dict[str, list[pytest.TestReport]] = {}  # of the tests that are running
        self._in_protocol: str | None = None
        self._deselected = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        self._open(session.config)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._deselected += len(items)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None and not (report := outcome.get_result()).passed:
            fields = describe_failure(report) if report.failed else {"message": skip_reason(report)}
            self._link.send(
                "not-collected",
                id=self._names.of(collector),
                outcome="error" if report.failed else "skipped",
                **fields,
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._ids = {item.nodeid: self._names.of(item) for item in session.items}
        if not any(getattr(session.config.option, name, False) for name in _LISTING_OPTIONS):
            self._link.send("collected", ids=list(self._ids.values()), deselected=self._deselected)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        if item.nodeid not in self._ids:
            self._ids[item.nodeid] = self._names.of(item)
        self._start(item.nodeid)
        self._in_protocol = item.nodeid
        outcome = yield
        self._in_protocol = None
        self._finish(item.nodeid, complete=outcome.excinfo is None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        """Some retry plugins never log the report of a failed attempt."""
        outcome = yield
        if outcome.excinfo is None:
            report = outcome.get_result()
            if report.failed and report.nodeid in self._reports:
                self._reports[report.nodeid].append(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid not in self._ids:  # as in xdist's controller, which collects nothing
            return
        if report.nodeid not in self._reports:  # a plugin runs the tests in a loop of its own
            self._start(report.nodeid)
        reports = self._reports[report.nodeid]
        # A subtest's report is logged as a copy of the one that was made.
        made = next((each for each in reports if each is report or _is_copy(report, each)), None)
        if made is not None:
            reports[:] = [each for each in reports if each is not made]
        reports.append(report)
        if report.when == "teardown" and self._in_protocol != report.nodeid:
            self._finish(report.nodeid, complete=True)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        """Not at the session's finish, where other plugins may still change the status."""
        if self._session is not None and not self._link.is_worker:
            self._link.send("session-finished", status=int(self._session.exitstatus))

    def _open(self, config: pytest.Config) -> None:
        self._link.open(
            worker=getattr(config, "workerinput", {}).get("workerid", ""),
            place=f"{sys.executable} in {os.getcwd()}",
            pytest=pytest.__version__,
            python=platform.python_version(),
        )
        self._names = Names(self._link.welcome.get("root", "/"))

    def _start(self, nodeid: str) -> None:
        self._reports[nodeid] = []
        self._link.send("test-started", id=self._ids[nodeid])

    def _finish(self, nodeid: str, complete: bool) -> None:
        for attempt in attempts(self._reports.pop(nodeid, []), complete):
            self._link.send("test-finished", id=self._ids[nodeid], **attempt)


def _is_copy(logged: pytest.TestReport, made: pytest.TestReport) -> bool:
    is_subtest = hasattr(logged, "context") and not hasattr(made, "context")
    return is_subtest and made.failed and (logged.when, logged.duration) == (made.when, made.duration)
