"""What the settings and the markers allow."""

import posixpath
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hermetic_gate.model.destinations import Destination
from hermetic_gate.model.owners import Owner
from hermetic_gate.model.rules import Grant
from hermetic_gate.model.selectors import PROGRAM, Index
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.terms import Category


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
        self.required: dict[str, list[str]] = {}  # the prerequisites that each test's markers declare
        rules = (*settings.allow_egress, *settings.blackhole, *settings.tolerate)
        self.names_programs = any(str(rule).startswith(PROGRAM) for rule in rules)
        self._grants = Index(settings.allow_egress, lambda rule: rule.selector)
        self._black_holes = Index(settings.blackhole, lambda rule: rule.selector)
        self._tolerations = Index(settings.tolerate, lambda rule: rule.selector)
        self._program_grants = [rule for rule in settings.allow_egress if rule.selector.startswith(PROGRAM)]

    def grant(self, caller: Caller, is_wanted: Callable[[Destination], bool]) -> Grant | None:
        picking = self._grants.picking(*caller.names, programs=caller.programs)
        grants = [rule for rule in picking if is_wanted(rule.destination)]
        self.used.update(grants)
        return grants[0] if grants else None

    def is_blackhole(self, caller: Caller, is_wanted: Callable[[Destination], bool]) -> bool:
        picking = self._black_holes.picking(*caller.names, programs=caller.programs)
        return any(is_wanted(rule.destination) for rule in picking)

    def tolerates(self, category: Category, caller: Caller) -> str | None:
        """The reason, which may be empty, or None if it does not."""
        for rule in self._tolerations.picking(*caller.names, programs=caller.programs):
            if category in rule.categories:
                return rule.reason
        return "" if any(category in self.marked.get(name, ()) for name in caller.names) else None

    def could_reach(self, owners: Sequence[str], needed: Destination) -> bool:
        """Whether a test, one of its fixtures or some program has a grant."""
        grants = (*self._grants.picking(*owners), *self._program_grants)
        return any(rule.destination.covers(needed) for rule in grants)
