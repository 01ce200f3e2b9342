"""What a run is asked to do, beyond its settings."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.jail.view import Checkout, Mount
from hermetic_gate.model.events import Decided, Event
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.verdict import Result
from hermetic_gate.project.layout import Project
from hermetic_gate.register.entries import Entry


class Request(NamedTuple):
    project: Project
    settings: Settings
    register: Sequence[Entry] = ()
    writes_register: bool = True
    quiet: bool = False  # one of many: the output goes only to the log, and `.gate/latest` stays as it is
    only: Sequence[str] | None = None  # selectors of the tests to run, if not all
    checkout: Checkout | None = None  # shown in place of the work tree
    other_trees: Sequence[Path] = ()  # work trees of the repository that no code may come from
    mounts: Sequence[Mount] = ()  # laid over the jail's files
    schedule: Sequence[Decided] | None = None  # the faults to fire, in place of the seed's
    conclude: Callable[[Result], Iterable[Event]] = lambda _: ()  # has the last word before the reports
