"""Which of the collected tests run in this round, and on what terms."""

import math
import shlex
from collections import Counter
from typing import Any

from hermetic_gate.model import destinations, rules, values
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.outcomes import FAILING
from hermetic_gate.model.policy import Policy
from hermetic_gate.model.selectors import FIXTURE
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.verdict import PYTEST_NO_TESTS

_AFTER_PYTEST_TIMEOUT = 5.0  # seconds, so that a longer marker of pytest-timeout fires first


class Selection:
    def __init__(self, settings: Settings, policy: Policy, ledger: Ledger) -> None:
        self.bounds: dict[str, float] = {}  # of the tests that have their own
        self.known: set[str] = set()  # every collected test, whether or not it is run here
        self.told: set[tuple[int, str | None]] = set()  # what every worker and every round says again
        self.only: dict[int, set[str]] = {}  # for each session of an earlier round, what is left to run
        self._settings = settings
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

    def excuses(self, session: int, status: int, only_tests_failed: bool) -> bool:
        """Whether pytest should exit with 0 after all, so that a script around it carries on."""
        return status == PYTEST_NO_TESTS and session in self.only

    def never_reached(self) -> dict[int, set[str]]:
        """What is left of each session that had collected, unless it was told to stop at its failures."""
        left = {}
        for number, most in self._most_failures.items():
            attempts = self._ledger.sessions[number].attempts
            failures = sum(bool(each) and each[-1].outcome in FAILING for each in attempts.values())
            this_round = self.only.get(number, attempts.keys())
            unreached = {
                test_id
                for test_id in this_round
                if not attempts[test_id] or attempts[test_id][-1].round < self._ledger.round
            }
            left[number] = set() if 0 < most <= failures else unreached
        return left

    def _runs(self, session: int, test_id: str) -> bool:
        return session not in self.only or test_id in self.only[session]

    def _read_terms(self, test_id: str, marks: dict[str, list[Any]]) -> None:
        for name in marks.keys() & {"gate_tolerate", "gate_timeout", "gate_egress"}:
            if not marks[name]:
                raise ValueError(f"{name} needs an argument")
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
