"""Per-test results from runners that have no plugin: JUnit files and `go test -json`."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from hermetic_gate.jail.plan import Plan
from hermetic_gate.model import events
from hermetic_gate.model.outcomes import FAILING
from hermetic_gate.supervisor.context import Context

if TYPE_CHECKING:
    from hermetic_gate.supervisor.go_tests import GoTests


class OtherRunners:
    def __init__(self, context: Context, plan: Plan) -> None:
        self._context = context
        self._go: GoTests | None = None
        self._files = None
        if context.settings.junit_from:
            from hermetic_gate.supervisor.junit_files import JunitFiles

            patterns = [(os.path.relpath(each), _on_host(each, plan)) for each in context.settings.junit_from]
            self._files = JunitFiles(patterns, Path(_on_host(str(context.project.root), plan, escape=False)))

    def hear_go(self, lines: list[bytes]) -> None:
        from hermetic_gate.supervisor.go_tests import GoTests

        self._go = self._go or GoTests()
        self._go.feed(lines)

    def record(self) -> None:
        journal, selection = self._context.journal, self._context.selection
        if self._files:
            session = selection.session_number("JUnit files")
            self._record(session, self._files.read(session, has_pytest=bool(self._context.runners_so_far)))
        if self._go and self._go.has_results:
            session = selection.session_number("go test")
            cut_short = "timed-out" if journal.ledger.timed_out else "not-run"
            self._record(
                session, self._go.results(session, cut_short if self._context.is_cut_short else "crashed")
            )
        for gap in self._go.gaps() if self._go else ():
            journal.add(gap)
        is_last_try = journal.ledger.round > self._context.settings.retries
        for gap in self._go.cut_short() if self._go and is_last_try else ():
            journal.add(gap)

    def _record(self, session: int, found: Iterable[events.TestFinished | events.Unconfirmed]) -> None:
        journal, tests = self._context.journal, []
        for event in found:
            if isinstance(event, events.Unconfirmed):
                journal.add(event)
            # A retry of the whole command finds the tests that had passed in Go's cache.
            elif event.cause != "cached" or journal.ledger.round == 1:
                tests.append(event)
        if tests or not (self._context.runners_so_far or journal.ledger.unconfirmed):
            failed = [test.id for test in tests if test.outcome in FAILING and not test.retried]
            explained = bool(failed) and all(map(self._context.selection.is_quarantined, failed))
            journal.add(events.SessionStarted(session))
            for test in tests:
                journal.add(test)
            journal.add(events.SessionFinished(session, 0, explained))


def _on_host(path: str, plan: Plan, escape: bool = True) -> str:
    """The jail's /tmp is a scratch folder. The project's own path may hold characters of a glob."""
    real = plan.view.on_host(path) if plan.isolation == "namespaces" else path
    literal = next(folder for folder in Path(real).parents if folder.is_dir())
    return os.path.join(glob.escape(str(literal)), os.path.relpath(real, literal)) if escape else real
