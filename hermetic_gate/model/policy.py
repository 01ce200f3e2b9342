"""What the settings and the markers allow."""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from hermetic_gate.model.destinations import Destination
from hermetic_gate.model.owners import Owner
from hermetic_gate.model.rules import Grant
from hermetic_gate.model.selectors import PROGRAM, picks
from hermetic_gate.model.settings import Settings


class Caller(NamedTuple):
    """Who did something. Without an owner, it was one of the candidates."""

    owner: Owner | None
    pid: int | None = None
    argv: Sequence[str] = ()
    programs: Sequence[str] = ()  # the names of the process and of its parents
    inferred: bool = False
    candidates: Sequence[str] = ()
    location: str = ""

    @property
    def names(self) -> Sequence[str]:
        return [self.owner.name] if self.owner else self.candidates

    @classmethod
    def guess(cls, active: Sequence[Owner]) -> "Caller":
        if len(active) == 1:
            return cls(active[0], inferred=True)
        return cls(None, inferred=True, candidates=sorted(owner.name for owner in active))


def program_of(argv: Sequence[str]) -> str:
    return posixpath.basename(argv[0]) if argv else ""


class Policy:
    """A rule applies if it picks any candidate: which of them ran at that moment is chance."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.used: set[Grant] = set()
        self.marked: dict[str, tuple[str, ...]] = {}  # the categories that each test's markers tolerate
        rules = (*settings.allow_egress, *settings.blackhole, *settings.tolerate)
        self.names_programs = any(str(rule).startswith(PROGRAM) for rule in rules)

    def grant(self, caller: Caller, is_wanted: Callable[[Destination], bool]) -> Grant | None:
        grants = list(_applying(self.settings.allow_egress, caller, is_wanted))
        self.used.update(grants)
        return grants[0] if grants else None

    def is_blackhole(self, caller: Caller, is_wanted: Callable[[Destination], bool]) -> bool:
        return any(_applying(self.settings.blackhole, caller, is_wanted))

    def tolerates(self, category: str, caller: Caller) -> str | None:
        """The reason, which may be empty, or None if it does not."""
        for rule in self.settings.tolerate:
            if category in rule.categories and _picks(rule.selector, caller):
                return rule.reason
        return "" if any(category in self.marked.get(name, ()) for name in caller.names) else None

    def could_reach(self, owners: Sequence[str], needed: Destination) -> bool:
        """Whether a test, one of its fixtures or some program has a grant."""
        return any(
            rule.selector.startswith(PROGRAM) or any(picks(rule.selector, owner) for owner in owners)
            for rule in self.settings.allow_egress
            if rule.destination.covers(needed)
        )


def _applying(
    rules: Iterable[Grant], caller: Caller, is_wanted: Callable[[Destination], bool]
) -> Iterable[Grant]:
    return (rule for rule in rules if is_wanted(rule.destination) and _picks(rule.selector, caller))


def _picks(selector: str, caller: Caller) -> bool:
    return any(picks(selector, name, caller.programs) for name in caller.names)
