"""A job: one command to run in a jail, with all that bears on it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.jail.view import Checkout, Mount
from hermetic_gate.model.events import Decided
from hermetic_gate.model.settings import Settings
from hermetic_gate.project.layers import Personal
from hermetic_gate.project.layout import Project


class Job(NamedTuple):
    project: Project
    settings: Settings  # with the command
    environ: Mapping[str, str]  # the caller's variables, from which the jail's are chosen
    quarantined: Sequence[str] = ()  # selectors of the tests whose failure does not fail their runner
    only: Sequence[str] | None = None  # selectors of the tests to run, if not all
    checkout: Checkout | None = None  # shown in place of the work tree
    other_trees: Sequence[Path] = ()  # work trees of the repository that no code may come from
    mounts: Sequence[Mount] = ()  # laid over the jail's files
    schedule: Sequence[Decided] | None = None  # the faults to fire, in place of the seed's
    order: Sequence[str] | None = None  # the lines of the order file, if they are not to be read from it
    hash_seed: int | None = None  # for pytest's process alone, in the first round
    personal: Personal = Personal()
    watched: Sequence[str] = ()  # files of the host; those that get read are recorded
    inspects: bool = False  # record what each test starts and leaves, however slow that is
    quiet: bool = False  # the command has no input, and its output goes only to the log
