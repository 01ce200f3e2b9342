"""`result.json`. Programs read it: a field may be added, but never renamed or removed."""

import json
from collections.abc import Iterable
from typing import Any

from hermetic_gate.model.events import SCHEMA
from hermetic_gate.model.outcomes import Attempt, Test
from hermetic_gate.model.verdict import Result


def render(result: Result) -> str:
    """Each item of a long list is on a line of its own, which is quick to write and easy to grep."""
    fields = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in _facts(result).items()]
    lists: dict[str, Iterable[object]] = {
        "findings": [],
        "unconfirmed": (gap._asdict() for gap in result.unconfirmed),
        "tests": map(_test, result.tests),
    }
    for key, items in lists.items():
        rows = ",\n    ".join(map(json.dumps, items))
        fields.append(f'  "{key}": [\n    {rows}\n  ]' if rows else f'  "{key}": []')
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _facts(result: Result) -> dict[str, Any]:
    run, ledger = result.run, result.ledger
    return {
        "schema": SCHEMA,
        "verdict": result.verdict,
        "exit_code": result.exit_code,
        "command_exit_code": result.command_exit_code,
        "seed": run.settings.get("seed"),
        "id": run.id,
        "time": run.time,
        "seconds": round(ledger.seconds, 3),
        "version": run.version,
        "command": run.command,
        "cwd": run.cwd,
        "commit": ledger.tree.commit,
        "dirty": ledger.tree.dirty,
        "machine_class": run.machine_class,
        "isolation": run.settings.get("isolation"),
        "settings": run.settings,
        "environment": ledger.environment._asdict(),
        "counts": result.counts,
        "refusal": ledger.refused and {"cause": ledger.refused.cause, "remedy": ledger.refused.remedy},
        "problems": result.problems,
        "notices": list(ledger.notices),
    }


def _test(test: Test) -> dict[str, Any]:
    record = {
        "id": test.id,
        **_attempt(test.deciding),
        "outcome": test.outcome,
        "seconds": round(test.seconds, 6),
    }
    if len(test.attempts) > 1:
        record["attempts"] = [_attempt(attempt) for attempt in test.attempts]
    return record


def _attempt(attempt: Attempt) -> dict[str, Any]:
    texts = {"message": attempt.message, "detail": attempt.detail}
    return {"outcome": attempt.outcome, "seconds": attempt.seconds} | {k: v for k, v in texts.items() if v}
