"""By what gate knows a session again in a later round."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterable

_OF_ONE_START = ("PYTHONHASHSEED", "OLDPWD")  # tox picks a seed each time


def traits(arguments: Iterable[object], folder: str) -> list[str]:
    """Digests, so that no variable's value leaves the process. What names gate's folder is new in each round."""
    variables = [
        (name, value)
        for name, value in os.environ.items()
        if name not in _OF_ONE_START and folder not in value
    ]
    found = (sys.executable, os.getcwd(), *enumerate(arguments), *variables)
    return [hashlib.blake2s(ascii(trait).encode(), digest_size=8).hexdigest() for trait in found]
