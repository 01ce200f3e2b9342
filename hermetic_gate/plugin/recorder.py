"""Tell gate what pytest runs. Under xdist each worker speaks for its own tests."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .attempts import attempts, describe_failure, skip_reason
from .link import Link
from .names import Names
from .orders import Orders
from .ownership import Ownership


class Recorder:
    def __init__(self, link: Link, names: Names, ownership: Ownership, orders: Orders) -> None:
        self._link = link
        self._names = names
        self._ownership = ownership
        self._orders = orders
        self._session: pytest.Session | None = None
        self._reports: dict[str, list[pytest.TestReport]] = {}  # of the tests that are running
        self._in_protocol: str | None = None
        self._failures = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        if isinstance(collector, pytest.File) and self._in_protocol is None:
            self._link.send("phase", phase="collection", subject=self._names.of(collector))
        outcome = yield
        if outcome.excinfo is None and not (report := outcome.get_result()).passed:
            fields = describe_failure(report) if report.failed else {"message": skip_reason(report)}
            result = "error" if report.failed else "skipped"
            self._link.send("not-collected", id=self._names.of(collector), outcome=result, **fields)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        nodeid = item.nodeid
        if nodeid not in self._orders.ids:
            self._orders.ids[nodeid] = self._names.of(item)
        self._start(nodeid)
        self._in_protocol = nodeid
        outcome = yield
        self._in_protocol = None
        if outcome.excinfo is None:
            self._link.tell_of_fork(self._orders.ids[nodeid])
        self._finish(nodeid, complete=outcome.excinfo is None)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """A wrapper of every report is not free, and only a plugin that hooks these can retry a test."""
        hooks = session.config.hook
        others = [
            *hooks.pytest_runtest_protocol.get_hookimpls(),
            *hooks.pytest_runtest_makereport.get_hookimpls(),
        ]
        if any(not each.function.__module__.startswith(("_pytest.", __package__)) for each in others):
            session.config.pluginmanager.register(_UnloggedFailures(self._reports))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failures += report.failed
        nodeid = report.nodeid
        if nodeid not in self._orders.ids:  # as in xdist's controller, which collects nothing
            return
        if nodeid not in self._reports:  # a plugin runs the tests in a loop of its own
            self._start(nodeid)
        reports = self._reports[nodeid]
        # A subtest's report is logged as a copy of the one that was made.
        for place, made in enumerate(reports):
            if made is report or (made.failed and _is_copy(report, made)):
                del reports[place]
                break
        reports.append(report)
        if report.when == "teardown" and self._in_protocol != nodeid:
            self._finish(nodeid, complete=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        self._link.send("phase", phase="exit")
        yield
        if not self._link.is_worker:
            # A coverage plugin, for one, counts a failure that is no test's.
            only_tests_failed = session.testsfailed <= self._failures
            answer = self._link.ask(
                "session-ending", status=int(session.exitstatus), only_tests=only_tests_failed
            )
            if answer.get("excused"):
                session.exitstatus = pytest.ExitCode.OK

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        """Not at the session's finish, where other plugins may still change the status."""
        if self._session is not None and not self._link.is_worker:
            self._link.send("session-finished", status=int(self._session.exitstatus))

    def _start(self, nodeid: str) -> None:
        self._reports[nodeid] = []
        test = self._ownership.new(self._orders.ids[nodeid])
        self._link.send("test-started", id=test.name, tag=test.tag)
        self._ownership.become(test)

    def _finish(self, nodeid: str, complete: bool) -> None:
        self._ownership.become(self._ownership.session)
        for attempt in attempts(self._reports.pop(nodeid, []), complete):
            if attempt["outcome"] == "skipped" and attempt["message"] in self._orders.causes:
                attempt["cause"] = self._orders.causes[attempt["message"]]
            self._link.send("test-finished", id=self._orders.ids[nodeid], **attempt)
        self._ownership.settle()


class _UnloggedFailures:
    def __init__(self, reports: dict[str, list[pytest.TestReport]]) -> None:
        self._reports = reports

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        """Some retry plugins never log the report of a failed attempt."""
        outcome = yield
        if outcome.excinfo is None:
            report = outcome.get_result()
            if report.failed and report.nodeid in self._reports:
                self._reports[report.nodeid].append(report)


def _is_copy(logged: pytest.TestReport, made: pytest.TestReport) -> bool:
    is_subtest = hasattr(logged, "context") and not hasattr(made, "context")
    return is_subtest and (logged.when, logged.duration) == (made.when, made.duration)
