"""Use the time in which the launcher builds the jail."""

import importlib

from hermetic_gate.reports.formats import load_writers


def preload(is_jailed: bool) -> None:
    """Import what every run needs later on."""
    if is_jailed:
        importlib.import_module("hermetic_gate.egress.border")
        importlib.import_module("hermetic_gate.supervisor.hints")
    load_writers()
