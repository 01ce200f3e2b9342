"""Results from the output of a `go test -json` that the shim did not reach."""

from collections.abc import Collection, Sequence

from hermetic_gate.adapters.base import Adapter
from hermetic_gate.adapters.go import RUNNER
from hermetic_gate.adapters.go.command import is_on, parse_command, parse_goflags
from hermetic_gate.adapters.go.json_output import GoTests
from hermetic_gate.model.terms import Outcome


class FallBack:
    def __init__(self, adapter: Adapter) -> None:
        self.tests = GoTests()
        self._adapter = adapter

    def record(self, followed: Collection[str], is_cut_short: bool) -> bool:
        """Of the packages that were not followed. Returns whether there were any."""
        tap = self._adapter.tap
        ledger = tap.ledger
        self.tests.forget(followed)
        unfinished: Outcome = "crashed"
        if is_cut_short:
            unfinished = "timed-out" if ledger.timed_out else "not-run"
        known = {
            test for each in ledger.sessions.values() for test, attempts in each.attempts.items() if attempts
        }
        # A later round finds the tests that have passed in Go's cache.
        tests = [
            each for each in self.tests.results(unfinished) if each.cause != "cached" or each.id not in known
        ]
        if self.tests.has_results and (tests or not ledger.sessions):
            flags = self._flags_of(self._adapter.plan.command)
            is_command = flags is not None and not is_on(flags.get("failfast"))
            self._adapter.record_session(RUNNER, tests, [1], is_command)
        for gap in self.tests.gaps():
            if not gap.filled or gap._replace(filled=False) in ledger.unconfirmed:
                tap.record(gap)
        return self.tests.has_results

    def prints_json(self, argv: Sequence[str]) -> bool:
        return is_on((self._flags_of(argv) or {}).get("json"))

    def _flags_of(self, argv: Sequence[str]) -> dict[str, str] | None:
        """None unless it is `go test`."""
        command = parse_command(argv[1:]) if argv[0].rpartition("/")[2] == "go" else None
        if command is None:
            return None
        return parse_goflags(self._adapter.plan.environ.get("GOFLAGS", "")) | command.flags
