"""Get the plugin into a pytest whose environment does not have gate.

A name in PYTEST_PLUGINS that cannot be imported ends the run, and PYTHONPATH does not survive
`PYTHONPATH=src pytest` or `python -I`. So the name is that of a carrier: a module that every Python
has and that only another operating system uses. gate's version of it, which loads the plugin, comes
first on PYTHONPATH and is also mounted over the original of each interpreter that is known. Where
neither reaches, pytest imports the harmless original, and the run is unconfirmed instead of broken.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from hermetic_gate import plugin
from hermetic_gate.adapters.python.files import PLUGIN, link_plugin
from hermetic_gate.jail.view import File


def install(folder: Path) -> None:
    """Fill the folder that GATE_PLUGIN names."""
    link_plugin(folder)
    (folder / "path").mkdir()
    (folder / "path" / f"{plugin.CARRIER}.py").write_bytes((PLUGIN / "carrier.py").read_bytes())


def carriers(stdlibs: Iterable[Path]) -> list[File]:
    loader = (PLUGIN / "carrier.py").read_bytes()
    files = []
    for original in (Path(os.path.realpath(stdlib / f"{plugin.CARRIER}.py")) for stdlib in stdlibs):
        try:
            content = original.read_bytes()
        except OSError:
            continue
        if plugin.VARIABLE.encode() not in content:  # an enclosing gate has done it
            files.append(File(original, loader + content))
    return files


def variables(environ: dict[str, str], folder: Path) -> dict[str, str]:
    """The plugin takes all of these out again before the first test."""

    def joined(separator: str, *parts: str) -> str:
        return separator.join(dict.fromkeys(filter(None, separator.join(parts).split(separator))))

    return {
        plugin.VARIABLE: str(folder),
        "PYTEST_PLUGINS": joined(",", environ.get("PYTEST_PLUGINS", ""), plugin.CARRIER),
        "PYTHONPATH": os.pathsep.join(filter(None, (str(folder / "path"), environ.get("PYTHONPATH")))),
    }
