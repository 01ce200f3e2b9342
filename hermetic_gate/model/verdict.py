"""From what happened to what it means."""

import signal
from collections import Counter
from typing import NamedTuple

from hermetic_gate.model.errors import EXIT_FAILED, EXIT_TIMED_OUT, EXIT_UNCONFIRMED
from hermetic_gate.model.events import Found, RunStarted
from hermetic_gate.model.findings import VIOLATION, Finding, consolidate
from hermetic_gate.model.gaps import PYTEST_NO_TESTS, QUARANTINED, Gap, find_gaps
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.outcomes import FAILING, OUTCOMES, Test
from hermetic_gate.model.values import spell_duration

_PYTEST_INTERRUPTED = 2


class Result(NamedTuple):
    run: RunStarted
    ledger: Ledger
    verdict: str
    exit_code: int
    tests: list[Test]
    failures: list[Test]  # the tests that fail the run: not those in quarantine
    unconfirmed: list[Gap]
    problems: list[str]  # what failed the run, other than a test or a finding
    findings: list[Finding]

    @property
    def command_exit_code(self) -> int | None:
        return self.ledger.command_ends[-1].status if self.ledger.command_ends else None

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
        gaps = [Gap(*event) for event in ledger.unconfirmed]
        return Result(run, ledger, "refused", ledger.refused.exit_code, [], [], gaps, [], [])

    cut_short = _why_cut_short(ledger)
    tests = ledger.tests(never_reached=cut_short or "pytest stopped before this test")
    failures = [
        test
        for test in tests
        if test.outcome in FAILING and (test.id, QUARANTINED) not in ledger.dispositions
    ]
    findings = consolidate(ledger.findings.values())
    gaps = find_gaps(ledger, tests, findings, cut_short)
    problems = [*_problems(ledger, bool(failures)), *ledger.trials.problems()]
    result = Result(run, ledger, "", 0, tests, failures, gaps, problems, findings)

    if failures or result.problems or result.violations:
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
    if ledger.problems:
        return ledger.problems
    if ledger.timed_out:
        return [f"the run reached its time limit of {spell_duration(ledger.timed_out.seconds)}"]
    if hang := next((hang for hang, _ in ledger.hangs if hang.phase != "test"), None):
        return [
            f"pytest hung {'at' if hang.phase == 'exit' else 'in'} {hang.phase} for {spell_duration(hang.seconds)}"
        ]
    if ledger.interrupted or test_failed or not ledger.command_ends:
        return []  # a bad status is then no news
    sessions = ledger.sessions.values()
    statuses = [session.status for session in sessions if not session.explained]
    ending = ledger.command_ends[-1]
    if ending.signal is not None:
        return [f"the command was killed by {signal_name(ending.signal)}"]
    ran_nothing = ending.status == PYTEST_NO_TESTS and PYTEST_NO_TESTS in statuses
    if ending.status != 0 and not ran_nothing and not any(session.explained for session in sessions):
        return [f"the command exited with status {ending.status}"]
    return [
        f"pytest {'was interrupted' if status == _PYTEST_INTERRUPTED else f'exited with status {status}'}, "
        "and the command hid that"
        for status in dict.fromkeys(statuses)
        if status not in (None, 0, PYTEST_NO_TESTS)
    ]
