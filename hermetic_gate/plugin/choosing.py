"""Which variables have the value of an argument that selects tests."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping

_NO_CHOICE = ("PWD", "OLDPWD", "HOME", "USER", "LOGNAME", "SHLVL", "_", "PYTHONPATH", "PYTEST_ADDOPTS")


def choosing_variables(environ: Mapping[str, str], selectors: Collection[str]) -> list[str]:
    """As `Provenance` tells them."""
    return [
        f"variable:{name}"
        for name, value in environ.items()
        if selectors and name not in _NO_CHOICE and gives_a_selector(value, selectors)
    ]


def gives_a_selector(value: str, selectors: Collection[str]) -> bool:
    try:
        words = shlex.split(value) if " " in value else [value]
    except ValueError:
        words = value.split()
    for word in (value, *words):
        joined = word.partition("=")[2] if word.startswith("--") else word[2:]  # --deselect=x, -kx
        if word in selectors or (word.startswith("-") and joined in selectors):
            return True
    return False
