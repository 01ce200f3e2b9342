"""Remember how each test fared on a clean tree, to notice one that both passes and fails there."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hermetic_gate.model.conditions import differences
from hermetic_gate.model.gaps import why_line
from hermetic_gate.model.outcomes import FAILING, Test
from hermetic_gate.model.terms import Cause
from hermetic_gate.model.verdict import Result
from hermetic_gate.project.files import replace_file
from hermetic_gate.project.runs import state_folder
from hermetic_gate.register.circumstances import Circumstances, circumstances_of
from hermetic_gate.register.observations import Observation, evidence_row

_TREES_KEPT = 10
_FILES_KEPT = 40  # of each
# Runs that differ in one of these may differ in their outcomes for a good reason.
_CONDITIONS: tuple[str, ...] = (
    "allow-egress",
    "blackhole",
    "env",
    "pass-env",
    "clean-env",
    "expose",
    "writable",
    "isolation",
)
_CONDITIONS += ("test-timeout", "seed", "watch")
_BY_THE_WAY = {"hash-seed", "terminal"}  # runs differ in these all day, and a test that minds is still flaky

Record = dict[str, Any]  # the row of evidence that all its tests share, and each test's own values


class Disagreement(NamedTuple):
    observations: list[Observation]  # none if the user had asked for the conditions that differed
    remark: str  # which conditions those were, if any


def disagreements(root: Path, result: Result) -> list[Disagreement]:
    """Adds the result to the history.

    Each file is one machine class's passes or failures in one set of circumstances, and is replaced whole.
    """
    tree = result.ledger.tree
    if not tree.tree or tree.code_dirty is not False or not result.tests or result.ledger.injections.explored:
        return []
    if result.ledger.interrupted:  # the signal may be why a test failed
        return []
    circumstances = circumstances_of(root, result)
    conditions = json.dumps([tree.tree, *(result.run.settings.get(key) for key in _CONDITIONS)])
    found: list[Disagreement] = []
    with contextlib.suppress(OSError):  # it is only a memory
        folder = state_folder(root) / "history" / hashlib.sha256(conditions.encode()).hexdigest()[:20]
        folder.mkdir(parents=True, exist_ok=True)
        machine = hashlib.sha256(os.fsencode(result.run.machine_class)).hexdigest()[:12]
        for kind, other, outcomes in (("passed", "failed", {"passed"}), ("failed", "passed", FAILING)):
            if tests := {test.id: test for test in result.tests if test.outcome in outcomes}:
                for file in folder.glob(f"{other}-*"):
                    if _is_comparable(file.name, machine, circumstances):
                        found += _compare(result, tests, _load(file))
                _remember(folder / "-".join((kind, machine, *circumstances)), result, tests)
        _forget_old(folder)
    return found


def _is_comparable(name: str, machine: str, circumstances: Circumstances) -> bool:
    """Machines always differ in what they supply. gate 0.1 did not note the circumstances."""
    _, other_machine, *other = name.split("-")
    if other_machine == machine:
        return tuple(other) == circumstances
    return not other or other[0] == circumstances.asked


def _row(result: Result, test: Test) -> list[Any]:
    return [test.outcome, round(test.seconds, 3), test.deciding.message[:300], result.run.id]


def _compare(result: Result, tests: dict[str, Test], earlier: Record) -> Iterator[Disagreement]:
    for test_id in sorted(tests.keys() & earlier["tests"].keys()):
        now, then = _row(result, tests[test_id]), earlier["tests"][test_id]
        if now[3] == then[3]:
            continue
        pair = [
            evidence_row(result, *now[:3]),
            evidence_row(result, *then[:3]) | earlier["shared"] | {"run": then[3]},
        ]
        failure, success = sorted(pair, key=lambda row: row["outcome"] == "passed")
        own, other = _conditions_of(result), earlier["runs"].get(then[3], {})
        kinds = differences(own, other)
        if set(kinds) - {"hash-seed"}:  # which nearly always differs
            kinds = [kind for kind in kinds if kind != "hash-seed"]
        failed_with, passed_with = (other, own) if now[0] == "passed" else (own, other)
        differed = "; ".join(_differed(kind, failed_with[kind], passed_with[kind]) for kind in kinds)
        if kinds == ["hash-seed"] and own.get("hash-seed-is-picked"):
            differed += ", as it does in every run"
        cause: Cause
        if failure["machine"] == success["machine"]:
            cause = "flaky" if set(kinds) <= _BY_THE_WAY else "machine-dependent"
            reason = f"{failure['outcome']} in {failure['seconds']} s and passed in {success['seconds']} s"
        else:
            cause = "machine-dependent"
            reason = ", ".join(
                f"{row['outcome']} in {row['seconds']} s on {row['machine']}" for row in (failure, success)
            )
        reason += ", on the same tree" + (f"; {differed}" if set(kinds) - {"hash-seed"} else "")
        seen = [Observation(test_id, cause, reason, row) for row in (failure, success)]
        is_asked_for = other.get("asked", own["asked"]) != own["asked"]
        remark = f"{test_id} both passed and failed on this tree" + (f"; {differed}" if differed else "")
        yield Disagreement([] if is_asked_for else seen, f"{remark}: {why_line(test_id)}")


def _conditions_of(result: Result) -> dict[str, Any]:
    return result.run.conditions | {"asked": result.run.settings.get("conditions", [])}


def _differed(kind: str, failed_with: object, passed_with: object) -> str:
    def spell(value: object) -> str:
        return " ".join(value) or "none" if isinstance(value, list) else str(value)

    return f"the {kind} differed (failed with {spell(failed_with)}, passed with {spell(passed_with)})"


def _remember(file: Path, result: Result, tests: dict[str, Test]) -> None:
    earlier = _load(file)
    if not tests.keys() <= earlier["tests"].keys():
        rows = {test_id: _row(result, test) for test_id, test in tests.items()}
        runs = earlier["runs"] | {result.run.id: _conditions_of(result)}
        shared = {key: value for key, value in evidence_row(result, "", 0, "").items() if key != "seconds"}
        replace_file(
            file, json.dumps({"shared": shared, "tests": rows | earlier["tests"], "runs": runs}).encode()
        )


def _load(file: Path) -> Record:
    try:
        record: Record = json.loads(file.read_bytes())
        return {
            "shared": dict(record["shared"]),
            "tests": dict(record["tests"]),
            "runs": dict(record.get("runs", {})),
        }
    except (OSError, ValueError, KeyError, TypeError):
        return {"shared": {}, "tests": {}, "runs": {}}


def _forget_old(newest: Path) -> None:
    for file in _oldest_first(newest)[:-_FILES_KEPT]:
        file.unlink()
    for folder in _oldest_first(newest.parent)[:-_TREES_KEPT]:
        for file in folder.iterdir():
            file.unlink()
        folder.rmdir()


def _oldest_first(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)
