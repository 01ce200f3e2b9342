"""Join the results of shards or machines into the events of one run."""

from collections.abc import Iterator, Sequence

from hermetic_gate.model import events, findings
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.gaps import QUARANTINED, RUN
from hermetic_gate.model.outcomes import Test
from hermetic_gate.model.values import shard, shard_numbers
from hermetic_gate.model.verdict import Result

Timed = tuple[events.Event, float]


def merge(results: Sequence[Result]) -> Iterator[Timed]:
    _check_one_tree(results)
    first, end = results[0], max(result.ledger.seconds for result in results)
    settings = first.run.settings | {
        "shard": None,
        "strict": any(r.run.settings.get("strict", True) for r in results),
    }
    if any(result.run.settings.get("unconfirmed") != "warn" for result in results):
        settings["unconfirmed"] = "fail"
    machines = ",".join(sorted({result.run.machine_class for result in results}))
    yield first.run._replace(settings=settings, machine_class=machines), 0
    yield max((result.ledger.tree for result in results), key=lambda tree: bool(tree.dirty)), 0
    for session, group in enumerate(_groups(results), start=1):
        yield from ((gap, 0) for gap in _missing_shards(group))
        yield from _tests(session, group)
        yield from _findings(group)
    for result in results:
        yield from _the_rest(result)
    yield from ((event, end) for event in _dispositions(results))
    statuses = (result.command_exit_code or 0 for result in results if result.failures or result.problems)
    yield events.CommandEnded(max(statuses, default=0)), end
    yield events.RunEnded(), end


def _check_one_tree(results: Sequence[Result]) -> None:
    trees = {result.ledger.tree.tree: result for result in results if result.verdict != "refused"}
    if len(trees) > 1:
        named = (
            f"run {result.run.id} is of {(tree or 'no repository')[:13]}" for tree, result in trees.items()
        )
        raise UsageError(f"these results are of different trees: {'; '.join(named)}")


def _shard_of(result: Result) -> tuple[int, int]:
    text = result.run.settings.get("shard")
    return shard_numbers(shard(text) if text else None)


def _name(result: Result) -> str:
    index, total = _shard_of(result)
    return f"shard {index}/{total} on {result.run.machine_class}" if total > 1 else result.run.machine_class


def _groups(results: Sequence[Result]) -> list[list[Result]]:
    """Each group should have every test once. If any shard is there twice, each machine class needs them all."""
    by_machine = len(set(map(_shard_of, results))) < len(results)
    groups: dict[object, list[Result]] = {}
    for result in sorted(results, key=_shard_of):
        key = (_shard_of(result)[1], result.run.machine_class if by_machine else "")
        groups.setdefault(key, []).append(result)
    return list(groups.values())


def _missing_shards(group: list[Result]) -> Iterator[events.Unconfirmed]:
    total, present = _shard_of(group[0])[1], {_shard_of(result)[0] for result in group}
    missing = [f"{index}/{total}" for index in range(1, total + 1) if index not in present]
    for name in missing[:100]:
        yield events.Unconfirmed(
            RUN, "missing-shard", f"shard {name} of {group[0].run.machine_class} is missing"
        )
    sizes = {
        tuple(len(s.positions) + s.elsewhere for s in result.ledger.sessions.values()) for result in group
    }
    ran = {(number, test) for r in group for number, s in r.ledger.sessions.items() for test in s.positions}
    if total > 1 and not missing and (len(sizes) > 1 or len(ran) != sum(sizes.pop())):
        yield events.Unconfirmed(RUN, "missing-shard", "the shards did not collect the same tests")


def _tests(session: int, group: list[Result]) -> Iterator[Timed]:
    if not any(result.ledger.sessions for result in group):
        return
    tests: dict[str, Test] = {}
    places: dict[str, tuple[int, int]] = {}
    for result in group:
        for number, each in result.ledger.sessions.items():
            places |= {test: (number, at) for test, at in each.positions.items() if test not in places}
        for test in result.tests:
            lane = f"{_name(result)} "
            attempts = [
                each._replace(worker=(lane + each.worker).strip())
                for each in test.attempts or [test.deciding]
            ]
            if test.id not in tests:
                tests[test.id] = test._replace(attempts=attempts)
            elif test.id in places:  # the same shard again; every shard repeats what could not be collected
                tests[test.id] = test._replace(attempts=[*tests[test.id].attempts, *attempts])
    ids = sorted(tests, key=lambda test: places.get(test, (0, 0)))
    yield events.SessionStarted(session), 0
    yield events.Collected(session, ids, group[0].counts["deselected"]), 0
    for test in tests.values():
        # One round holds them all, so a failure that a later round took back is marked as retried.
        for attempt in test.attempts:
            if attempt.began is not None:
                yield events.TestStarted(session, test.id, attempt.worker), attempt.began
            retried = attempt.retried or (attempt is not test.attempts[-1] and test.outcome == "flaky")
            finished = events.TestFinished(session, test.id, *attempt[:5], retried)
            yield finished, (attempt.began or 0) + attempt.seconds
    yield events.SessionFinished(session, 0, explained=True), 0


def _findings(group: list[Result]) -> Iterator[Timed]:
    """What collection or a fixture did, each shard did."""
    unique = {findings.identity(each.found): each for result in reversed(group) for each in result.findings}
    return iter(unique.values())


def _the_rest(result: Result) -> Iterator[Timed]:
    ledger, tests = result.ledger, {test.id for test in result.tests}
    # Properties, and the faults of a search, are judged again over all the parts.
    yield from ((event, 0) for event in ledger.trials.shared())
    problems = [problem for problem in result.problems if problem not in ledger.trials.problems()]
    gaps = [gap for gap in result.unconfirmed if not ledger.trials.is_shared(gap.cause)]
    yield from ledger.hangs
    yield from ledger.processes
    yield from ((hint, 0) for hint in ledger.hints)
    yield from ((notice, 0) for notice in ledger.notices if notice.warning)
    yield from ((events.Problem(f"{_name(result)}: {problem}"), 0) for problem in problems)
    yield from ((events.Unconfirmed(*gap[:3]), 0) for gap in gaps if gap.id not in tests)
    if ledger.refused:
        yield events.Unconfirmed(RUN, "not-run", f"{_name(result)} was refused: {ledger.refused.cause}"), 0


def _dispositions(results: Sequence[Result]) -> Iterator[events.Disposed]:
    """What is excused on one machine is not excused on another."""
    unexcused = {(gap.id, gap.cause) for result in results for gap in result.unconfirmed if not gap.accepted}
    unexcused |= {(test.id, QUARANTINED) for result in results for test in result.failures}
    for result in results:
        for key, disposed in result.ledger.dispositions.items():
            if key not in unexcused or disposed.disposition == "open":
                yield disposed
