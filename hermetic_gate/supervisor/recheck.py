"""Run the register's entries again and again, and measure how often each fails."""

import datetime
import tempfile
from collections.abc import Callable, Sequence

from hermetic_gate.model import selectors
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.outcomes import FAILING
from hermetic_gate.model.verdict import Result
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.rates import wilson_interval
from hermetic_gate.supervisor.request import Request
from hermetic_gate.supervisor.run import run_and_report


class Measure:
    """A run counts for an entry if it ran one of its tests, and as a failure if any of them failed."""

    def __init__(self) -> None:
        self.runs = self.failures = 0
        self.reason = "none of its tests was collected"

    def row(self, machine: str) -> dict[str, str]:
        low, high = wilson_interval(self.failures, self.runs)
        counts = {"runs": str(self.runs), "failures": str(self.failures)}
        rates = {"rate": f"{self.failures / self.runs:.3f}", "low": f"{low:.3f}", "high": f"{high:.3f}"}
        return {"machine": machine, "date": datetime.date.today().isoformat(), **counts, **rates}


def recheck(
    request: Request, entries: Sequence[Entry], runs: int, advance: Callable[[], None]
) -> tuple[dict[tuple[str, str, str], Measure], Result]:
    """Returns each entry's measure by its key, and the last result. Ctrl-C ends it early and keeps the counts."""
    measures = {entry.key: Measure() for entry in entries}
    request = request._replace(
        quiet=True, writes_register=False, register=(), only=[entry.verification for entry in entries]
    )
    for _ in range(runs):
        with tempfile.TemporaryDirectory(prefix="gate-recheck-") as folder:
            settings = request.settings._replace(results=folder, retries=0)
            result = run_and_report(request._replace(settings=settings)).result
        if refused := result.ledger.refused:
            raise Refusal(refused.cause, refused.remedy, refused.exit_code)
        if result.ledger.interrupted:
            break
        for entry in entries:
            _count(measures[entry.key], entry, result)
        advance()
    return measures, result


def _count(measure: Measure, entry: Entry, result: Result) -> None:
    tests = [test for test in result.tests if selectors.picks(entry.verification, test.id)]
    ran = [test for test in tests if test.outcome not in ("skipped", "not-run")]
    measure.runs += bool(ran)
    measure.failures += any(test.outcome in FAILING or test.outcome == "flaky" for test in ran)
    if tests and not ran:
        measure.reason = f"{tests[0].outcome}: {tests[0].deciding.message}"
