"""The `services` setting: servers that run inside the jail for as long as the command does."""

from typing import NamedTuple

from hermetic_gate.model import values


class Service(NamedTuple):
    name: str
    command: tuple[str, ...]

    def __str__(self) -> str:
        """As results have it."""
        return self.name


def read(value: object) -> tuple[Service, ...]:
    if not isinstance(value, dict):
        raise ValueError("expected a table for each service, such as [services.redis]")
    return tuple(Service(name, values.command(table["command"])) for name, table in value.items())
