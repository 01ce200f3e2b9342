"""Carry the plugin into the workers of pytest-xdist, which inherit an environment that no longer names it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pytest

from . import CARRIER, VARIABLE
from .link import Link

SESSION_VARIABLE = "GATE_SESSION"

_IN_WORKER = """
import os, sys, types
name, source, variables = channel.receive()
sys.modules[name] = types.ModuleType(name)
exec(source, vars(sys.modules[name]))
os.environ.update(variables)
os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, (os.environ.get("PYTEST_PLUGINS"), name)))
"""


class Workers:
    def __init__(self, link: Link, folder: str) -> None:
        self._link = link
        self._folder = folder

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """This process runs no tests, and each worker hides the variable again."""
        if self._link.terms.hash_seed:
            os.environ.setdefault("PYTHONHASHSEED", self._link.terms.hash_seed)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        if gateway.spec.popen and self._link.terms.session is not None:
            source = Path(__file__).with_name("carrier.py").read_text(encoding="utf-8")
            channel = gateway.remote_exec(_IN_WORKER)
            channel.send(
                (CARRIER, source, {VARIABLE: self._folder, SESSION_VARIABLE: str(self._link.terms.session)})
            )
            channel.waitclose()
