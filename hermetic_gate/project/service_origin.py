"""Which file of settings defines a service."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from hermetic_gate.model import services
from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.personal import PersonalFile
from hermetic_gate.project.settings_file import own_table, project_table


def origin_of(service: services.Service, root: Path, personal: Sequence[PersonalFile]) -> str:
    """The strongest file that has it as it is in force: the hook passes over a personal file's."""
    with contextlib.suppress(UsageError, ValueError):  # the project's file may have been edited since
        tables = [(file.name, own_table(file.path, file.content)) for file in personal]
        if shared := project_table(root):
            tables.insert(sum(not file.is_local for file in personal), (shared.file.name, shared))
        for name, table in tables[::-1]:
            if service in services.read(table.keys.get("services", {})):
                return name
    return "the settings"
