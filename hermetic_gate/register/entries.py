"""An entry of the register, and which verifications it speaks for."""

import datetime
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hermetic_gate.model import selectors
from hermetic_gate.model.gaps import RUN
from hermetic_gate.model.masking import mask_in_prose

OPEN, ACCEPTED, QUARANTINED, NOT_APPLICABLE, FIXED = (
    "open",
    "accepted",
    "quarantined",
    "not-applicable",
    "fixed",
)
DISPOSITIONS = (OPEN, ACCEPTED, QUARANTINED, NOT_APPLICABLE, FIXED)
LAPSING = (ACCEPTED, QUARANTINED)
FAILURE_CAUSES = ("failed", "timed-out", "crashed", "flaky", "machine-dependent")


class Entry(NamedTuple):
    verification: str
    cause: str
    reason: str = ""
    same_reason: bool = False  # it speaks only for gaps with this very reason
    disposition: str = OPEN
    note: str = ""
    machines: tuple[str, ...] = ()
    recheck: datetime.date | None = None
    measured: Mapping[str, str] | None = None
    evidence: tuple[Mapping[str, str], ...] = ()

    @property
    def key(self) -> tuple[str, str]:
        return self.verification, self.cause

    def holds_on(self, machine: str) -> bool:
        return not self.machines or machine.lower() in map(str.lower, self.machines)

    def has_lapsed(self, today: datetime.date) -> bool:
        return self.disposition in LAPSING and self.recheck is not None and self.recheck <= today


def storable(text: str) -> str:
    """YAML cannot hold the stand-ins for bytes that are not UTF-8."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def excerpt(text: str, longest: int = 200) -> str:
    line = storable(" ".join(mask_in_prose(text[: longest * 5]).split()))
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


class Index:
    """Finds the entries for a verification without trying every selector."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by_file: dict[str, list[Entry]] = {}
        self._by_test: dict[str, list[Entry]] = {}
        self._wide: list[Entry] = []
        for entry in entries:
            base = selectors.split_id(entry.verification)[0]
            if "*" in base or ("::" not in base and not base.endswith(".py")):
                self._wide.append(entry)
            elif base.endswith((".py", "::")):
                self._by_file.setdefault(selectors.file_of(base), []).append(entry)
            else:
                self._by_test.setdefault(base, []).append(entry)

    def picking(self, verification: str) -> list[Entry]:
        """The narrowest first."""
        verification = storable(verification)
        base = selectors.split_id(verification)[0]
        near = [*self._by_file.get(selectors.file_of(base), ()), *self._wide]
        while "::" in base:
            near += self._by_test.get(base, ())
            base = base[: max(base.rfind("::"), base.rfind("/"))]
        found = [entry for entry in near if selectors.picks(entry.verification, verification)]
        return sorted(found, key=lambda entry: -len(entry.verification))

    def covering(self, verification: str, cause: str, reason: str) -> list[Entry]:
        return [
            entry
            for entry in self.picking(verification)
            if entry.cause == cause
            and (not entry.same_reason or excerpt(entry.reason) == excerpt(reason))
            and (verification != RUN or entry.verification == RUN)
        ]

    def quarantine(self, test_id: str, machine: str) -> Entry | None:
        found = (entry for entry in self.picking(test_id) if entry.disposition == QUARANTINED)
        return next((entry for entry in found if entry.holds_on(machine)), None)
