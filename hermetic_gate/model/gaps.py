"""The verifications that a run neither proved nor refuted."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hermetic_gate.model.findings import GRANTED, Finding
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.outcomes import FAILING, Test
from hermetic_gate.model.owners import COLLECTION
from hermetic_gate.model.selectors import FIXTURE, file_of

RUN = "run"  # the id of a gap in the run as a whole
COMMAND = "command"  # and of a command that gives no per-test results
QUARANTINED = "quarantined"
PYTEST_NO_TESTS = 5

_SKIP_CLASSES = {
    "credentials": r"credential|token|password|secret|api.?key|log(ged)?.?in\b|auth|^env:",
    "platform": r"windows|win32|msvcrt|mac ?os|darwin|os ?x\b|linux|posix|unix|bsd|cygwin|platform"
    r"|pypy\b|cpython|python ?[<>=\d]|\bpy[23]|\barm|x86|aarch|\d\d.?bit|\broot\b|kernel",
    "service": r"network|internet|online|offline|server|service|database|daemon|cluster|connect|reach|not running"
    r"|postgres|mysql|redis|mongo|dns",
    "tool": r"not (found|installed|available|on path)|missing|could not import|no module|executable|binary|install"
    r"|unavailable|\bno \w+|needs?\b|require|^(tool|module|path):",
}


class Gap(NamedTuple):
    id: str
    cause: str
    reason: str
    accepted: bool = False
    kind: str | None = None  # of a skip: tool, platform, service, credentials or other
    after_denial: str | None = None  # the target of a denied attempt that came before a skip
    disposition: str | None = None  # in the register
    note: str = ""
    recheck: str | None = None


def find_gaps(
    ledger: Ledger, tests: Sequence[Test], findings: Sequence[Finding], cut_short: str | None
) -> list[Gap]:
    denied: dict[str, Finding] = {}
    for finding in reversed(findings):
        if finding.found.category in ("network", "dns") and finding.found.status != GRANTED:
            denied |= dict.fromkeys(
                [finding.found.owner] if finding.found.owner else finding.found.candidates, finding
            )
    shared = [
        finding for owner, finding in denied.items() if owner == COLLECTION or owner.startswith(FIXTURE)
    ]
    gaps = list(_run_gaps(ledger, tests, cut_short))
    for test in tests:
        if gap := _test_gap(test, (test.id, QUARANTINED) in ledger.dispositions):
            is_skip = "skipped" in (test.outcome, gap.cause)
            gaps.append(_with_context(gap, denied, shared) if is_skip else gap)
    return [_with_disposition(gap, ledger) for gap in gaps]


@functools.lru_cache(maxsize=1024)
def skip_class(reason: str) -> str:
    prerequisite = re.match(r"(tool|module|path):", reason)
    matching = (name for name, words in _SKIP_CLASSES.items() if re.search(words, reason, re.IGNORECASE))
    return "tool" if prerequisite else next(matching, "other")


def _run_gaps(ledger: Ledger, tests: Sequence[Test], cut_short: str | None) -> Iterator[Gap]:
    for name, reason in ledger.missing_guarantees.items():
        yield Gap(f"guarantee:{name}", "guarantee-missing", reason)
    yield from (Gap(*event) for event in ledger.unconfirmed)
    is_seeded = ledger.started is not None and ledger.started.settings.get("seed") is not None
    yield from (Gap(*event) for event in (() if cut_short else ledger.trials.gaps(is_seeded)))
    empty = [
        session.status
        for session in ledger.sessions.values()
        if not session.attempts and not session.elsewhere
    ]
    statuses = [ending.status for ending in ledger.command_ends]
    if cut_short and not ledger.timed_out:
        yield Gap(RUN, "interrupted", cut_short)
    elif ledger.plugin_missed:
        yield Gap(
            RUN, "plugin-not-loaded", "pytest ran without gate's plugin, so nothing is known about its tests"
        )
    elif None in empty:
        yield Gap(RUN, "not-run", "a pytest run ended before it had collected its tests")
    elif empty and len(empty) == len(ledger.sessions):
        yield Gap(RUN, "no-tests", "no test ran")
    elif PYTEST_NO_TESTS in empty:
        yield Gap(RUN, "no-tests", "one of the pytest runs ran no test")
    elif not tests and any(statuses) and statuses[-1] == 0:
        yield Gap(COMMAND, "flaky", _failed_then_passed(len(statuses) - 1))


def _test_gap(test: Test, is_quarantined: bool) -> Gap | None:
    if test.outcome in ("skipped", "not-run") or (test.deciding.cause and test.outcome not in FAILING):
        return Gap(test.id, test.deciding.cause or test.outcome, test.deciding.message)
    if is_quarantined:
        return Gap(test.id, QUARANTINED, f"{test.outcome} this time")
    if test.outcome == "flaky":
        return Gap(
            test.id,
            "flaky",
            _failed_then_passed(sum(attempt.outcome in FAILING for attempt in test.attempts)),
        )
    return None


def _failed_then_passed(failures: int) -> str:
    return f"failed {'once' if failures == 1 else f'{failures} times'}, then passed"


def _with_context(skip: Gap, denied: dict[str, Finding], shared: list[Finding]) -> Gap:
    """A module or a fixture may probe the network once, and skip many tests."""
    kind = "service" if skip.cause == "egress-not-granted" else skip_class(skip.reason)
    file = f"{file_of(skip.id)}:"
    likely = (
        each for each in shared if kind == "service" or str(each.found.facts.get("location")).startswith(file)
    )
    denial = denied.get(skip.id) or next(likely, None) if skip.cause == "skipped" else None
    return skip._replace(kind=kind, after_denial=denial.found.target if denial else None)


def _with_disposition(gap: Gap, ledger: Ledger) -> Gap:
    disposed = ledger.dispositions.get((gap.id, gap.cause))
    if disposed is None:
        return gap
    holds = disposed.disposition in ("accepted", "not-applicable", QUARANTINED)
    accepted = holds and gap.id != RUN and gap.cause != "not-run"  # a run that was cut short proves nothing
    return gap._replace(
        accepted=accepted, disposition=disposed.disposition, note=disposed.note, recheck=disposed.recheck
    )
