"""gate's plugin for tox, which hands gate's variables to each environment, beside those that the project passes.

tox finds it by the metadata beside it, once this folder is on `sys.path`. As a script, it sees to that and runs tox:

    hermetic_gate_tox.py TOX_SCRIPT ARGUMENT...
"""

from __future__ import annotations

import json
import os
import runpy
import sys
from typing import Any


def tox_on_install(tox_env: Any) -> None:
    _hand_on(tox_env, _orders().get("for_all", []), [])


def tox_before_run_commands(tox_env: Any) -> None:
    orders = _orders()
    _hand_on(tox_env, [*orders.get("for_all", []), *orders.get("for_tests", [])], orders.get("additions", []))


def _orders() -> dict[str, Any]:
    """There are none for a tox that a test has started."""
    folder = os.environ.get("GATE_PLUGIN") or os.environ.get("GATE_UNITTEST", "").split(os.pathsep)[0]
    if not folder:
        return {}
    with open(os.path.join(folder, "tox.json"), "rb") as file:
        return dict(json.load(file))


def _hand_on(tox_env: Any, names: list[str], additions: list[list[str]]) -> None:
    has = tox_env.environment_variables
    values = {name: os.environ[name] for name in names if name in os.environ and name not in has}
    for name, part, separator in additions:
        parts = [*part.split(separator), *has.get(name, "").split(separator)]
        values[name] = separator.join(dict.fromkeys(filter(None, parts)))
    tox_env.conf["set_env"].update(values)


# As `tox.plugin.impl` would mark them. tox 3 has no such mark, and passes over them.
vars(tox_on_install)["tox_impl"] = vars(tox_before_run_commands)["tox_impl"] = {"optionalhook": True}

if __name__ == "__main__":
    here, script = os.path.dirname(os.path.realpath(__file__)), sys.argv.pop(1)
    sys.path[:] = [*(each for each in sys.path if each != here), here]
    runpy.run_path(script, run_name="__main__")
