"""Attach to one pytest run, and hide from every pytest that it starts."""

from __future__ import annotations

import os
import platform
import sys

import pytest

from . import CARRIER, ENTRY_POINT, SOCKET, VARIABLE, fixtures
from .bounds import Bounds
from .intents import audit_hook
from .link import Link
from .names import Names
from .orders import Orders
from .ownership import Ownership
from .provenance import Provenance
from .recorder import Recorder
from .workers import SESSION_VARIABLE, Workers

OLDEST_PYTEST = 7
_NO_SESSION = ("help", "version", "markers")


def activate(config: pytest.Config, folder: str) -> None:
    session = os.environ.pop(SESSION_VARIABLE, None)
    _hide(config, folder)
    if int(pytest.__version__.split(".")[0]) < OLDEST_PYTEST:
        raise RuntimeError(f"it needs pytest {OLDEST_PYTEST} or later, and this is {pytest.__version__}")
    manager = config.pluginmanager
    # If the project has gate installed, its tests import that copy's types.
    if not manager.has_plugin(ENTRY_POINT):
        manager.register(fixtures, ENTRY_POINT + "_carried")
    if any(getattr(config.known_args_namespace, name, None) for name in _NO_SESSION):
        return

    link = Link(os.path.join(folder, SOCKET), int(session) if session else None)
    link.open(
        worker=os.environ.get("PYTEST_XDIST_WORKER", "") if session else "",
        place=f"{sys.executable} in {os.getcwd()}",
        pytest=pytest.__version__,
        python=platform.python_version(),
        site_folders=[folder for folder in sys.path if folder.endswith("-packages")],
    )
    if not link.is_open:
        return
    config.add_cleanup(lambda: link.close(exits=not session and _is_the_program()))
    names, ownership = Names(link.welcome["root"]), Ownership(link)
    orders = Orders(link, names)
    parts = (ownership, orders, Bounds(link, folder), Recorder(link, names, ownership, orders))
    for part in (link, *parts, Provenance(link, link.welcome["other_trees"]), Workers(link, folder)):
        manager.register(part, f"gate-{type(part).__name__.lower()}")
    sys.addaudithook(audit_hook(link, ownership))


def _is_the_program() -> bool:
    """Whether this process ends with pytest. A script that calls pytest.main may have more to do."""
    path = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    return os.path.basename(path) in ("pytest", "py.test") or path.endswith(
        os.path.join("pytest", "__main__.py")
    )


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
