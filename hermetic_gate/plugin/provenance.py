"""Tell gate where this run's selection and its code came from."""

from __future__ import annotations

import os
import sys

import pytest

from . import messages
from .link import Link


class Provenance:
    def __init__(self, link: Link, other_trees: list[str]) -> None:
        self._link = link
        self._other_trees = tuple(os.path.join(tree, "") for tree in other_trees)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        options = session.config.option
        narrowed_by = [name for name in ("lf", "stepwise") if getattr(options, name, False)]
        files = {name: str(vars(module).get("__file__")) for name, module in sys.modules.items() if module}
        foreign = {name: file for name, file in files.items() if file.startswith(self._other_trees)}
        self._link.tell(messages.Provenance(narrowed_by, foreign))
