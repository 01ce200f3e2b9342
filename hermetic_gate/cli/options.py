"""The flags that mirror the settings, and their way into one `Settings`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import click

from hermetic_gate.model import values
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.settings import OPTIONS, Option, Settings
from hermetic_gate.project.layout import Project
from hermetic_gate.project.settings_file import checked_layer, load_settings, locator

# Everything after the first word that is not a flag belongs to the command.
TAKES_A_COMMAND = {"allow_interspersed_args": False}


def setting_flags() -> list[click.Parameter]:
    no_egress = click.Option(["--no-egress"], is_flag=True, help="Drop the grants of the settings file.")
    return [*(_flag(option) for option in OPTIONS if option.flag), no_egress]


def _flag(option: Option) -> click.Option:
    default = Settings._field_defaults[option.field]
    if isinstance(default, bool):
        shown = option.key if default else f"no-{option.key}"
        names = [f"--{option.key}/--no-{option.key}"]
        return click.Option(names, default=None, help=f"{option.help}  [default: {shown}]")
    shown = values.spell_duration(default) if isinstance(default, float) else default
    return click.Option(
        [f"--{option.key}"],
        metavar=option.metavar,
        multiple=option.repeats,
        type=click.Path(readable=False) if option.is_path else None,
        help=option.help + ("" if default in (None, ()) else f"  [default: {shown}]"),
    )


def read_settings(
    project: Project, flags: Mapping[str, Any], command: Sequence[str], base: Settings | None = None
) -> Settings:
    """The flags, laid over `base` or else over the project's file."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    locate = locator(project.cwd)
    for name in ("expose", "writable"):
        for path in given.get(name, ()):
            if not os.path.exists(locate(path)):
                raise UsageError(f"--{name}: {locate(path)} does not exist")
    settings = load_settings(project.root) if base is None else base
    if given.pop("no_egress", False):
        settings = settings._replace(allow_egress=())
    settings = checked_layer(settings, given, lambda key: f"--{key.replace('_', '-')}", locate)
    if not command and not settings.command:
        raise UsageError("nothing to run: give a command, as in `gate run -- pytest`, or set `command`")
    return settings._replace(command=tuple(command) or settings.command)
