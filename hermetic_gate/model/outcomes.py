"""How the attempts at a test become its one outcome."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Worst first: when a test ran in several sessions or workers, the first of these that applies stands.
OUTCOMES = (
    "crashed",
    "timed-out",
    "failed",
    "error",
    "not-run",
    "flaky",
    "skipped",
    "xpassed",
    "xfailed",
    "passed",
)
FAILING = frozenset(OUTCOMES[:4])
_RANK = {outcome: rank for rank, outcome in enumerate(OUTCOMES)}


class Attempt(NamedTuple):
    outcome: str
    seconds: float = 0.0
    message: str = ""
    detail: str = ""
    cause: str = ""
    retried: bool = False
    round: int = 1
    began: float | None = None  # seconds into the run, if it is known
    worker: str = ""


class Test(NamedTuple):
    id: str
    outcome: str
    deciding: Attempt  # the attempt that explains the outcome: for a flaky test, its first failure
    attempts: Sequence[Attempt]

    @property
    def seconds(self) -> float:
        return sum(attempt.seconds for attempt in self.attempts)


def settle(test_id: str, attempts: Sequence[Attempt], never_reached: str) -> Test:
    """A test's outcome in one session."""
    if not attempts:
        return Test(test_id, "not-run", Attempt("not-run", message=never_reached), ())
    final = [each for each in attempts if each.round == attempts[-1].round and not each.retried] or attempts
    deciding = min(final, key=lambda attempt: _RANK[attempt.outcome])
    failure = next((attempt for attempt in attempts if attempt.outcome in FAILING), None)
    if failure is None or deciding.outcome in FAILING:
        return Test(test_id, deciding.outcome, deciding, attempts)
    # A retry that was skipped or cut short refutes nothing.
    passed_later = deciding.outcome in ("passed", "xpassed", "xfailed")
    return Test(test_id, "flaky" if passed_later else failure.outcome, failure, attempts)


def worst(tests: Iterable[Test]) -> Test:
    """One test's outcome over several sessions, such as the environments of tox."""
    first, *rest = tests
    if not rest:
        return first
    chosen = min((first, *rest), key=lambda test: _RANK[test.outcome])
    return chosen._replace(attempts=[attempt for test in (first, *rest) for attempt in test.attempts])
