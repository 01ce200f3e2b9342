"""From what happened to what it means."""

import signal
from collections import Counter
from typing import NamedTuple

from hermetic_gate.model.events import Found, RunStarted
from hermetic_gate.model.findings import VIOLATION, Finding, consolidate
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.outcomes import FAILING, OUTCOMES, Test
from hermetic_gate.model.values import spell_duration

EXIT_FAILED = 1
EXIT_UNCONFIRMED = 3
EXIT_TIMED_OUT = 124

_PYTEST_INTERRUPTED = 2
PYTEST_NO_TESTS = 5


class Gap(NamedTuple):
    """A verification that the run neither proved nor refuted."""

    id: str
    cause: str
    reason: str
    accepted: bool = False


class Result(NamedTuple):
    run: RunStarted
    ledger: Ledger
    verdict: str
    exit_code: int
    tests: list[Test]
    unconfirmed: list[Gap]
    problems: list[str]  # what failed the run, other than a test or a finding
    findings: list[Finding]

    @property
    def command_exit_code(self) -> int | None:
        return self.ledger.command_ends[-1].status if self.ledger.command_ends else None

    @property
    def failures(self) -> list[Test]:
        """The tests that fail the run."""
        return [test for test in self.tests if test.outcome in FAILING]

    @property
    def violations(self) -> list[Found]:
        """The findings that fail the run."""
        strict = self.run.settings.get("strict", True)
        return [finding.found for finding in self.findings if strict and finding.found.status == VIOLATION]

    @property
    def counts(self) -> dict[str, int]:
        seen = Counter(test.outcome for test in self.tests)
        deselected = sum(session.deselected for session in self.ledger.sessions.values())
        return {outcome: seen[outcome] for outcome in reversed(OUTCOMES)} | {"deselected": deselected}


def judge(ledger: Ledger) -> Result:
    run = ledger.started
    if run is None:
        raise ValueError("the events do not say how the run began")
    if ledger.refused and not ledger.command_ends:
        return Result(run, ledger, "refused", ledger.refused.exit_code, [], [], [], [])

    tests = ledger.tests(never_reached=_why_cut_short(ledger) or "the run ended before this test")
    test_failed = any(test.outcome in FAILING for test in tests)
    problems = _problems(ledger, test_failed)
    gaps = [*_run_gaps(ledger, tests), *filter(None, map(_test_gap, tests))]

    result = Result(run, ledger, "", 0, tests, gaps, problems, consolidate(ledger.findings.values()))

    if test_failed or problems or result.violations:
        verdict, exit_code = "failed", EXIT_FAILED
    elif any(not gap.accepted for gap in gaps):
        verdict, exit_code = (
            "unconfirmed",
            0 if run.settings.get("unconfirmed") == "warn" else EXIT_UNCONFIRMED,
        )
    else:
        verdict, exit_code = "passed", 0
    if ledger.interrupted:
        exit_code = 128 + ledger.interrupted.signal
    elif ledger.timed_out:
        exit_code = EXIT_TIMED_OUT
    return result._replace(verdict=verdict, exit_code=exit_code)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _why_cut_short(ledger: Ledger) -> str | None:
    if ledger.interrupted:
        return f"the run was interrupted by {signal_name(ledger.interrupted.signal)}"
    if ledger.timed_out:
        return f"the run reached its time limit of {spell_duration(ledger.timed_out.seconds)}"
    if ledger.refused:
        return ledger.refused.cause
    if not ledger.ended or not ledger.command_ends:
        return "the run did not finish: gate was killed, or is still running"
    return None


def _problems(ledger: Ledger, test_failed: bool) -> list[str]:
    if ledger.timed_out:
        return [f"the run reached its time limit of {spell_duration(ledger.timed_out.seconds)}"]
    if hangs := [hang for hang, _ in ledger.hangs if hang.phase != "test"]:
        where = {"exit": "at exit", "collection": "in collection"}
        return [
            f"pytest hung {where.get(h.phase, h.phase)} for {spell_duration(h.seconds)}" for h in hangs[:1]
        ]
    if ledger.interrupted or test_failed or not ledger.command_ends:
        return []  # a bad status is then no news
    statuses = [session.status for session in ledger.sessions.values()]
    ending = ledger.command_ends[-1]
    if ending.signal is not None:
        return [f"the command was killed by {signal_name(ending.signal)}"]
    if ending.status != 0 and not (ending.status == PYTEST_NO_TESTS and PYTEST_NO_TESTS in statuses):
        return [f"the command exited with status {ending.status}"]
    return [
        f"pytest {'was interrupted' if status == _PYTEST_INTERRUPTED else f'exited with status {status}'}, "
        "and the command hid that"
        for status in dict.fromkeys(statuses)
        if status not in (None, 0, PYTEST_NO_TESTS)
    ]


def _run_gaps(ledger: Ledger, tests: list[Test]) -> list[Gap]:
    gaps = [
        Gap(f"guarantee:{name}", "guarantee-missing", reason)
        for name, reason in ledger.missing_guarantees.items()
    ]
    if not ledger.timed_out and (reason := _why_cut_short(ledger)):
        gaps.append(Gap("run", "interrupted", reason))
    elif ledger.plugin_missed:
        reason = "pytest ran without gate's plugin, so nothing is known about its tests"
        gaps.append(Gap("run", "plugin-not-loaded", reason))
    elif ledger.sessions and not tests:
        gaps.append(Gap("run", "no-tests", "pytest ran no test"))
    elif any(session.status is None and not session.attempts for session in ledger.sessions.values()):
        gaps.append(Gap("run", "not-run", "a pytest run ended before it had collected its tests"))
    elif any(
        session.status == PYTEST_NO_TESTS and not session.attempts for session in ledger.sessions.values()
    ):
        gaps.append(Gap("run", "no-tests", "one of the pytest runs ran no test"))
    return gaps


def _test_gap(test: Test) -> Gap | None:
    if test.outcome == "flaky":
        failures = sum(attempt.outcome in FAILING for attempt in test.attempts)
        return Gap(
            test.id, "flaky", f"failed {'once' if failures == 1 else f'{failures} times'}, then passed"
        )
    if test.outcome in ("skipped", "not-run") or (test.deciding.cause and test.outcome not in FAILING):
        return Gap(test.id, test.deciding.cause or test.outcome, test.deciding.message)
    return None
