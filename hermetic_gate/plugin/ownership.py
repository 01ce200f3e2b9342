"""Whom a pytest process works for outside its tests: the session, or a fixture that is wider than a test."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from . import messages
from .tags import Tags


class Ownership(Tags):
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, Any, None]:
        self.announce(self.session)
        self._link.tell(messages.PhaseEntered("idle"))
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, None]:
        if request.scope == "function":
            yield
            return
        fixture, before = self.new(f"fixture:{request.fixturename}"), [self.current]

        def begin_teardown() -> None:
            before[0] = self.current
            self.announce(fixture)

        def end_teardown() -> None:
            self.announce(before[0])
            self._link.tell(messages.OwnerEnded(fixture.tag))
            self.settle()

        # Finalizers run last in, first out, so these two enclose the fixture's own.
        request.addfinalizer(end_teardown)
        self.announce(fixture)
        yield
        self.announce(before[0])
        request.addfinalizer(begin_teardown)
