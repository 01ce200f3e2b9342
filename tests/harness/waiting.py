"""Wait for a sign, never for a length of time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Seconds before a wait counts as a hang. No passing test waits this long.
PATIENCE = 60


def wait_until(sign: Callable[[], T], what: str) -> T:
    """Return the first true value of `sign()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := sign()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.01)
    return value
