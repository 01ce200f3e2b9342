"""Attach to one pytest run, and hide from every pytest that it starts."""

from __future__ import annotations

import os
import sys

import pytest

from . import CARRIER, SOCKET, VARIABLE
from .link import Link
from .recorder import Recorder
from .workers import SESSION_VARIABLE, Workers

OLDEST_PYTEST = 7


def activate(config: pytest.Config, folder: str) -> None:
    session = os.environ.pop(SESSION_VARIABLE, None)
    _hide(config, folder)
    if int(pytest.__version__.split(".")[0]) < OLDEST_PYTEST:
        raise RuntimeError(f"it needs pytest {OLDEST_PYTEST} or later, and this is {pytest.__version__}")
    link = Link(os.path.join(folder, SOCKET), int(session) if session else None)
    config.add_cleanup(link.close)
    config.pluginmanager.register(Recorder(link), "gate-recorder")
    config.pluginmanager.register(Workers(link, folder), "gate-workers")


def _hide(config: pytest.Config, folder: str) -> None:
    path = os.path.join(folder, "path")
    carrier = sys.modules.pop(CARRIER, None)
    _remove(VARIABLE, "\0", folder)
    _remove("PYTEST_PLUGINS", ",", CARRIER)
    _remove("PYTHONPATH", os.pathsep, path)
    _remove(
        "TOX_OVERRIDE",
        ";",
        *(part for part in os.environ.get("TOX_OVERRIDE", "").split(";") if VARIABLE in part),
    )
    sys.path[:] = [entry for entry in sys.path if entry != path]

    def come_back() -> None:
        """For a script that calls pytest.main twice."""
        if carrier is not None:
            sys.modules[CARRIER] = carrier
            os.environ[VARIABLE] = folder
            os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, (os.environ.get("PYTEST_PLUGINS"), CARRIER)))

    config.add_cleanup(come_back)


def _remove(name: str, separator: str, *unwanted: str) -> None:
    parts = os.environ.get(name, "").split(separator)
    kept = [part for part in parts if part not in unwanted]
    if not kept:
        del os.environ[name]
    elif kept != parts:
        os.environ[name] = separator.join(kept)
