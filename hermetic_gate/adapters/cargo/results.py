"""Results that have to wait, since a runner explains a failure only after the test has stopped."""

import re
import time

from hermetic_gate.adapters import facts
from hermetic_gate.adapters.base import Tap
from hermetic_gate.adapters.sessions import Session
from hermetic_gate.model.events import TestFinished
from hermetic_gate.plugin.evidence import abridged

IGNORED = "#[ignore]"  # the reason of a test that gives none

_PANIC = re.compile(r"panicked at .*:\n\s*(.+)")


def stop(tap: Tap, session: Session, test: str) -> None:
    """As `Session.end` does, but with no result yet."""
    owner = session.running().get(test)
    session.suspend(test)
    if owner and owner.worker is not None:
        tap.owners.end(owner, time.monotonic())
        tap.facts.tell(facts.Settling(owner.worker, lambda: None))


def explained(result: TestFinished, output: str) -> TestFinished:
    panic = _PANIC.search(output)
    message = result.message or (panic[1] if panic else output.strip().partition("\n")[0])
    return result._replace(message=message[:1000], detail=abridged(output))
