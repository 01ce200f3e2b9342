"""Which of the collected tests run in this round, and on what terms."""

import hashlib
import math
import shlex
from collections import Counter
from typing import Any

from hermetic_gate.model import destinations, rules, values
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.outcomes import FAILING, settle
from hermetic_gate.model.policy import Policy
from hermetic_gate.model.selectors import FIXTURE
from hermetic_gate.register.entries import Index
from hermetic_gate.supervisor.request import Request

_AFTER_PYTEST_TIMEOUT = 5.0  # seconds, so that a longer marker of pytest-timeout fires first


class Selection:
    def __init__(self, request: Request, policy: Policy, ledger: Ledger) -> None:
        self.bounds: dict[str, float] = {}  # of the tests that have their own
        self.required: dict[str, list[str]] = {}  # by the markers of each test
        self.known: set[str] = set()  # every collected test, whether or not it is run here
        self.told: set[tuple[int, str | None]] = set()  # what every worker and every round says again
        self.only: dict[int, set[str]] = {}  # for each session of an earlier round, what is left to run
        self._settings = request.settings
        self._wanted = request.wanted
        self._register = Index(request.register)
        self._policy = policy
        self._ledger = ledger
        self._numbers: dict[tuple[str, int], int] = {}
        self._occurrences: Counter[str] = Counter()
        self._most_failures: dict[int, int] = {}

    def begin_round(self, only: dict[int, set[str]]) -> None:
        self.only = only
        self._occurrences.clear()

    def session_number(self, place: str) -> int:
        """A session is known from round to round by its interpreter, its folder and its turn there."""
        self._occurrences[place] += 1
        return self._numbers.setdefault((place, self._occurrences[place]), len(self._numbers) + 1)

    def orders(self, session: int, collected: dict[str, Any]) -> dict[str, Any]:
        ids: list[str] = collected["ids"]
        self.known.update(ids)
        self._most_failures[session] = collected["maxfail"]
        skips, errors = {}, {}
        for test_id, marks in collected["marks"].items():
            try:
                self._read_terms(test_id, marks)
                if reason := self._ungranted(test_id, marks):
                    skips[test_id] = ("egress-not-granted", reason)
            except ValueError as error:
                errors[test_id] = f"a gate marker of this test is wrong: {error}"
        omit = [test_id for test_id in ids if not self._runs(session, test_id)]
        return {"omit": omit, "skips": skips, "errors": errors}

    def is_quarantined(self, test_id: str) -> bool:
        run = self._ledger.started
        return run is not None and self._register.quarantine(test_id, run.machine_class) is not None

    def was_narrowed(self, session: int) -> bool:
        """Whether gate itself is why pytest had nothing to run."""
        return bool(self._ledger.sessions[session].elsewhere or self.only.get(session) is not None)

    def only_quarantine_failed(self, session: int) -> bool:
        failed = self._failed(session)
        return bool(failed) and all(map(self.is_quarantined, failed))

    def to_resume(self) -> dict[int, set[str]] | None:
        """After a test took its interpreter with it: what each session has left, or None if that is nothing."""
        left = {}
        for session, most in self._most_failures.items():
            left[session] = set() if 0 < most <= len(self._failed(session)) else self._unreached(session)
        # After a crash in quarantine, an empty round gives the rest of a script its turn, and an exit status.
        is_excused = all(
            self.only_quarantine_failed(session) or not self._failed(session) for session in left
        )
        return left if is_excused or any(left.values()) else None

    def to_retry(self) -> dict[int, set[str]] | None:
        """The failed tests, with those that a stop at the first failure kept from running. None if all is well."""
        if not self._most_failures:  # another runner: gate can only run it all again
            sessions = self._ledger.sessions
            failed = (
                any(map(self._failed, sessions)) if sessions else self._ledger.command_ends[-1].status != 0
            )
            return {} if failed else None
        left = {session: self._failed(session) for session in self._most_failures}
        if not any(left.values()) or not all(failed <= self.known for failed in left.values()):
            return None  # a file that cannot be collected is not retried
        return {session: failed | self._unreached(session) for session, failed in left.items()}

    def _failed(self, session: int) -> set[str]:
        attempts = self._ledger.sessions[session].attempts
        return {
            test_id
            for test_id, each in attempts.items()
            if each and settle(test_id, each, "").outcome in FAILING
        }

    def _unreached(self, session: int) -> set[str]:
        attempts = self._ledger.sessions[session].attempts
        due = self.only.get(session, attempts.keys() & self.known)
        return {
            test_id
            for test_id in due
            if not attempts[test_id] or attempts[test_id][-1].round < self._ledger.round
        }

    def _runs(self, session: int, test_id: str) -> bool:
        if session in self.only:
            return test_id in self.only[session]
        if self._settings.shard:  # by the id alone, so that no other test's coming or going moves this one
            index, total = values.shard_numbers(self._settings.shard)
            digest = hashlib.sha256(test_id.encode(errors="backslashreplace")).digest()
            if int.from_bytes(digest[:8]) % total != index - 1:
                return False
        return self._wanted is None or self._wanted(test_id)

    def _read_terms(self, test_id: str, marks: dict[str, list[Any]]) -> None:
        for name in marks.keys() & {"gate_tolerate", "gate_timeout", "gate_egress"}:
            if not marks[name]:
                raise ValueError(f"{name} needs an argument")
        if "gate_requires" in marks:
            self.required[test_id] = marks["gate_requires"]
        if "gate_tolerate" in marks:
            self._policy.marked[test_id] = rules.categories(marks["gate_tolerate"])
        theirs = next(iter(marks.get("timeout", ())), None)
        if "gate_timeout" in marks:
            self.bounds[test_id] = values.duration(marks["gate_timeout"][0])
        elif isinstance(theirs, int | float) and not 0 < theirs < self._settings.test_timeout:
            self.bounds[test_id] = theirs + _AFTER_PYTEST_TIMEOUT if theirs > 0 else math.inf

    def _ungranted(self, test_id: str, marks: dict[str, list[Any]]) -> str | None:
        owners = [test_id, *(FIXTURE + name for name in marks.get("fixtures", ()))]
        needs = [destinations.parse(str(text)) for text in marks.get("gate_egress", ())]
        lacking = [need for need in needs if not self._policy.could_reach(owners, need)]
        flags = " ".join(f"--allow-egress {shlex.quote(f'{test_id}={need}')}" for need in lacking)
        return f"needs {', '.join(map(str, lacking))}; to run it: {flags}" if lacking else None
