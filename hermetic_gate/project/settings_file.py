"""Read `gate.toml`, or `[tool.gate]` of `pyproject.toml`."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.settings import Settings, layered
from hermetic_gate.project.files import decode

_MENTIONS_GATE = r"""(?m)^\s*(\[+\s*)?(["']?tool["']?\s*\.\s*)?["']?gate["']?\s*[].=]"""


def has_settings(folder: Path) -> bool:
    return os.path.lexists(folder / "gate.toml") or _pyproject_table(folder) is not None


def load_settings(root: Path, shown_at: Path | None = None) -> Settings:
    """Paths are relative to `shown_at`, if the jail will have the folder there."""
    own_file, table = root / "gate.toml", _pyproject_table(root)
    if not os.path.lexists(own_file):
        return checked_layer(
            Settings(),
            table or {},
            lambda key: f"{root}/pyproject.toml: tool.gate.{key}",
            locator(shown_at or root),
        )
    if table is not None:
        raise UsageError(f"both {own_file} and [tool.gate] of pyproject.toml hold settings; keep one of them")
    table = _parse(own_file, _read(own_file))
    for wrapper in ("tool", "gate"):
        if isinstance(table.get(wrapper), dict):
            raise UsageError(f"{own_file}: {wrapper}: here the settings go at the top, with no [heading]")
    return checked_layer(Settings(), table, lambda key: f"{own_file}: {key}", locator(shown_at or root))


def checked_layer(
    settings: Settings, table: Mapping[str, object], where: Callable[[str], str], locate: Callable[[str], str]
) -> Settings:
    """The grammar of prerequisites is the plugin's, which the model does not import."""
    settings = layered(settings, table, where, locate)
    if any(not pattern.strip("/") for pattern in settings.junit_from):
        raise UsageError(f"{where('junit-from')}: / is a folder; name the files, as in 'reports/*.xml'")
    for text in settings.require:
        from hermetic_gate.plugin.requirements import parse

        try:
            parse(text)
        except ValueError as error:
            raise UsageError(f"{where('require')}: {error}") from None
    return settings


def locator(base: Path) -> Callable[[str], str]:
    return lambda path: os.path.abspath(base / os.path.expanduser(path))


def _pyproject_table(folder: Path) -> dict[str, Any] | None:
    file = folder / "pyproject.toml"
    if not os.path.isfile(file):
        return None
    # A file that has nothing for gate is not gate's to reject.
    text = _read(file, errors="replace")
    if not re.search(_MENTIONS_GATE, text):
        return None
    tools = _parse(file, _read(file)).get("tool")
    table = tools.get("gate") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{file}: tool.gate: expected a table")
    return table


def _read(file: Path, errors: str = "strict") -> str:
    try:
        data = file.read_bytes()
        return decode(data, errors)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file}: line {line} is not UTF-8; save the file as UTF-8") from None


def _parse(file: Path, text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; give a key once, with all its values in one list" if "overwrite" in str(error) else ""
        raise UsageError(f"{file}: not valid TOML: {error}{hint}") from None
