"""Run the register's entries again and again, and measure how often each fails."""

import datetime
import itertools
import shutil
from collections.abc import Sequence

from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.job import Job
from hermetic_gate.model import selectors
from hermetic_gate.model.outcomes import FAILING, Test
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.rates import wilson_interval
from hermetic_gate.reports.progress import progress_bar
from hermetic_gate.workflows.trials import Stopped, Trials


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


def recheck(job: Job, entries: Sequence[Entry], runs: int) -> tuple[dict[tuple[str, str, str], Measure], int]:
    """Returns each entry's measure by its key, and the exit status. Ctrl-C ends it early and keeps the counts."""
    measures = {entry.key: Measure() for entry in entries}
    job = job._replace(
        settings=job.settings._replace(retries=0), only=[entry.verification for entry in entries]
    )
    with scratch_folder(job.project.tree) as scratch, progress_bar("recheck", runs) as advance:
        try:
            with Trials(scratch.path / "runs") as trials:
                for result, folder in trials.run(itertools.repeat(job, runs)):
                    for entry in entries:
                        tests = [
                            test for test in result.tests if selectors.picks(entry.verification, test.id)
                        ]
                        _count(measures[entry.key], tests)
                    shutil.rmtree(folder, ignore_errors=True)
                    advance()
        except Stopped as stop:
            return measures, 128 + stop.number
    return measures, 0


def _count(measure: Measure, tests: Sequence[Test]) -> None:
    ran = [test for test in tests if test.outcome not in ("skipped", "not-run")]
    measure.runs += bool(ran)
    measure.failures += any(test.outcome in FAILING or test.outcome == "flaky" for test in ran)
    if tests and not ran:
        measure.reason = f"{tests[0].outcome}: {tests[0].deciding.message}"
