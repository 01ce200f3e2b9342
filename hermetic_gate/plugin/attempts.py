"""From pytest's reports on a test to gate's attempts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pytest

_RETRIED = ("rerun", "retried")  # what pytest-rerunfailures and pytest-retry call a failure that they repeat
_PLAIN_PASS = [("setup", "passed"), ("call", "passed"), ("teardown", "passed")]
_LONGEST_MESSAGE = 1000
_LONGEST_DETAIL = 16000


def attempts(reports: Sequence[pytest.TestReport], complete: bool) -> list[dict[str, Any]]:
    """A retry plugin goes through setup, or just the call, more than once."""
    if complete and [(report.when, report.outcome) for report in reports] == _PLAIN_PASS:
        setup, call, teardown = reports
        if not hasattr(call, "wasxfail"):
            return [
                {"outcome": "passed", "seconds": round(setup.duration + call.duration + teardown.duration, 6)}
            ]
    groups: list[list[pytest.TestReport]] = [[]]
    for report in reports:
        seen = {earlier.when for earlier in groups[-1] if not _is_subtest(earlier)}
        if not _is_subtest(report) and (report.when in seen or (report.when == "setup" and seen)):
            groups.append([])
        groups[-1].append(report)
    found = [_attempt(group, complete or group is not groups[-1]) for group in groups]
    for attempt, following in zip(found, groups[1:]):
        attempt["retried"] = attempt["outcome"] in ("failed", "error") and any(
            report.when in ("setup", "call") for report in following
        )
    return [attempt for attempt in found if attempt["outcome"] != "not-run"] or found[-1:]


def _is_subtest(report: pytest.TestReport) -> bool:
    return hasattr(report, "context")


def _attempt(reports: list[pytest.TestReport], complete: bool) -> dict[str, Any]:
    seconds = round(sum(report.duration for report in reports if not _is_subtest(report)), 6)
    for report in reports:
        if report.failed or report.outcome in _RETRIED:
            outcome = "error" if report.when in ("setup", "teardown") else "failed"
            return {"outcome": outcome, "seconds": seconds, **describe_failure(report)}
    for report in (report for report in reports if complete and not _is_subtest(report)):
        expected = getattr(report, "wasxfail", None)
        if expected is not None:
            attempt = {"outcome": "xfailed" if report.skipped else "xpassed", "seconds": seconds}
            if expected.startswith("[NOTRUN]"):
                return {
                    **attempt,
                    "cause": "xfail-not-run",
                    "message": expected[8:].strip() or "xfail(run=False)",
                }
            return {**attempt, "message": expected[:_LONGEST_MESSAGE]}
        if report.skipped:
            return {"outcome": "skipped", "seconds": seconds, "message": skip_reason(report)}
        if report.when == "call":
            return {"outcome": "passed", "seconds": seconds, **_skipped_part(reports)}
    return {"outcome": "not-run", "seconds": seconds, "message": "the test did not reach its end"}


def _skipped_part(reports: list[pytest.TestReport]) -> dict[str, str]:
    """pytest passes a test whose subtests were skipped, even if all were."""
    for report in reports:
        if _is_subtest(report) and report.skipped and not hasattr(report, "wasxfail"):
            return {"cause": "skipped", "message": f"in a subtest: {skip_reason(report)}"}
    return {}


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    text = str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr)
    return text.removeprefix("Skipped: ")[:_LONGEST_MESSAGE]


def describe_failure(report: pytest.TestReport | pytest.CollectReport) -> dict[str, str]:
    detail = report.longreprtext
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    errors = [line[1:].strip() for line in detail.splitlines() if line.startswith("E ")]
    message = str(crash or (errors or detail.splitlines() or [""])[-1])
    for title, text in report.sections:
        if "stderr" in title:
            detail += f"\n--- {title}\n{text[-_LONGEST_DETAIL // 4 :]}"
    if len(detail) > _LONGEST_DETAIL:
        detail = f"{detail[: _LONGEST_DETAIL // 4]}\n[…]\n{detail[-_LONGEST_DETAIL * 3 // 4 :]}"
    return {"message": message[:_LONGEST_MESSAGE], "detail": detail}
