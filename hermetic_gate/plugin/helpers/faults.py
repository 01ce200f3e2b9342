"""The faults that a test can ask for."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import pytest

from .. import LINK
from .children import Child
from .decisions import DEFAULT_RATE, Decisions
from .fronts import Front
from .strikes import Strike


class Faults(Decisions):
    """One owner's decisions, and the signals and fronts that act on them."""

    def __init__(self, owner: str, link: Any = None) -> None:
        super().__init__(owner, link)
        self._cleanup = contextlib.ExitStack()

    def signal(
        self,
        child: Child,
        faults: Sequence[str] = ("crash", "cancel"),
        *,
        within: float = 1.0,
        after: Sequence[str] = (),
        name: str = "signal",
        rate: float = 0.5,
    ) -> Strike:
        """Perhaps send a child KILL (crash) or TERM (cancel): when it prints one of `after`, or else in time."""
        strike = Strike(self, child, faults, within, after, name, rate)
        self._cleanup.callback(strike.close)
        return strike

    def front(
        self,
        target: str | tuple[str, int],
        faults: Sequence[str] = ("refuse", "delay", "reset"),
        *,
        delay: float = 1.0,
        name: str = "front",
        rate: float = DEFAULT_RATE,
    ) -> Front:
        """A loopback port that leads to `target`, and may meet each connection with a fault."""
        front = Front(self, target, faults, delay, name, rate)
        self._cleanup.callback(front.close)
        return front

    def close(self) -> None:
        self._cleanup.close()


def faults_for(request: pytest.FixtureRequest) -> Faults:
    """The stream of a test, or of a fixture that is wider than a function. It is closed with the request."""
    manager = request.config.pluginmanager
    # By name, because the plugin that speaks to gate may be another copy of this package.
    link, ownership = manager.get_plugin(LINK), manager.get_plugin("gate-ownership")
    faults = Faults(ownership.current.name if ownership else request.node.nodeid, link)
    request.addfinalizer(faults.close)
    return faults
