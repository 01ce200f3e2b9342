"""The words in which a known toolchain is described."""

from enum import Enum, auto
from typing import NamedTuple


class Role(Enum):
    SOFTWARE = auto()  # shown read-only
    CACHE = auto()  # writable, with the writes thrown away
    SETTINGS = auto()  # a file, shown read-only unless it holds a credential
    PRIVATE = auto()  # never shown; listed so that its secrets are hidden wherever it lies


class Place(NamedTuple):
    """A file or folder of a toolchain. Paths are written `~/rest` or `$VARIABLE/rest`."""

    role: Role
    defaults: tuple[str, ...]  # the first that exists
    variable: str = ""  # moves the place, and so points the tool back at it
    link: str = ""  # where the tool looks under HOME, if no variable will do
    setting: tuple[str, str] | None = None  # a file, and the key in it that moves the place
    secrets: tuple[str, ...] = ()  # entries that are always hidden
    screened: tuple[str, ...] = ()  # entries that are hidden if they hold a credential
    pythons: tuple[str, ...] = ()  # patterns for the Python installations and environments inside
    if_missing: tuple[str, str] | None = None  # a variable to set if the caller chose a missing folder


class Toolchain(NamedTuple):
    name: str
    places: tuple[Place, ...]
    # Any one of these three signs means that the toolchain is in use.
    on_path: tuple[str, ...] = ()
    in_command: tuple[str, ...] = ()
    in_project: tuple[str, ...] = ()
    selectors: tuple[str, ...] = ()  # variables that choose a version, and must survive --clean-env
