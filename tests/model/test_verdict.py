"""Whatever the events, a missing or failed test never gives `passed`."""

import json
from xml.etree import ElementTree

from harness.ledgers import a_round, ledger_of, pytest_session
from hypothesis import given
from hypothesis import strategies as st

from hermetic_gate.model import events
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.outcomes import FAILING, OUTCOMES
from hermetic_gate.model.verdict import judge
from hermetic_gate.reports.formats import render
from hermetic_gate.reports.summary import summarise

START = events.RunStarted("id", "2027-01-08T00:00:00Z", ["pytest"], "/p", "/p", "class", {}, "0")
GREEN_ENDING = [events.SessionFinished(1, 0), events.CommandEnded(0), events.RunEnded()]


def made(kind, *fields, **named):
    """Unlike `builds`, it leaves the other fields at their defaults."""
    return st.builds(lambda *given, **more: kind(*given, **more), *fields, **named)


sessions = st.integers(1, 2)
ids = st.sampled_from(["t.py::a", "t.py::b", "t.py::c[\x1b<&\udc80]"])
texts = st.text(st.characters(codec=None), max_size=8)
finishes = made(
    events.TestFinished,
    sessions,
    ids,
    st.sampled_from(OUTCOMES),
    st.just(0.1),
    texts,
    texts,
    retried=st.booleans(),
)
anything = st.lists(
    finishes
    | made(events.TestFinished, sessions, ids, st.just("passed"))
    | made(events.TestStarted, sessions, ids)
    | made(events.Collected, sessions, st.lists(ids))
    | made(events.SessionStarted, sessions)
    | made(events.SessionFinished, sessions, st.integers(0, 5), st.booleans())
    | made(events.RoundStarted, st.integers(1, 3))
    | made(events.CommandEnded, st.integers(0, 5))
    | made(events.Disposed, ids, st.sampled_from(["skipped", "not-run"]), st.just("accepted"))
    | made(
        events.Found, st.sampled_from(["dns", "stray"]), ids, texts, st.sampled_from(["note", "tolerated"])
    )
    | made(events.Notice, texts),
    max_size=12,
)


def judged(happened):
    ledger = Ledger()
    for number, event in enumerate([START, *happened]):
        ledger.add(*events.decode(events.encode(event, number)))
    return judge(ledger)


def test_a_complete_green_run_passes():
    assert (
        judged([events.Collected(1, ["a"]), events.TestFinished(1, "a", "passed"), *GREEN_ENDING]).verdict
        == "passed"
    )


@given(anything, anything)
def test_a_collected_test_that_never_finished_is_never_green(before, after):
    accepted = events.Disposed("t.py::missing", "not-run", "accepted")
    result = judged([*before, events.Collected(1, ["t.py::missing"]), accepted, *after, *GREEN_ENDING])
    assert (result.verdict != "passed", result.exit_code != 0) == (True, True)


@given(anything, ids, st.sampled_from(sorted(FAILING)), st.booleans(), anything)
def test_a_test_that_failed_is_never_green_whatever_follows(before, test_id, outcome, retried, after):
    result = judged(
        [*before, events.TestFinished(1, test_id, outcome, retried=retried), *after, *GREEN_ENDING]
    )
    assert (result.verdict != "passed", result.exit_code != 0) == (True, True)


@given(anything)
def test_a_run_without_its_end_is_never_green(happened):
    assert judged([*happened, *GREEN_ENDING[:-1]]).verdict != "passed"


@given(anything, ids)
def test_a_violation_always_fails(happened, owner):
    assert (
        judged([*happened, events.Found("dns", owner, "a.test", "violation"), *GREEN_ENDING]).exit_code == 1
    )


@given(anything)
def test_every_report_is_well_formed(happened):
    result = judged([*happened, *GREEN_ENDING])
    assert json.loads(render(result, "json"))["verdict"] == result.verdict
    assert len(list(ElementTree.fromstring(render(result, "junit")).iter("testcase"))) >= len(result.tests)
    assert "\x1b" not in summarise(result, None, colour=False, everything=True).encode().decode()


def test_a_pass_refutes_a_crash_of_the_same_round_only_if_it_is_a_rerun():
    def outcome(is_rerun):
        passed = events.TestFinished(1, "a", "passed", is_rerun=is_rerun)
        (test,) = ledger_of(*a_round(1, *pytest_session(1, {"a": "crashed"}), passed)).tests("")
        return test.outcome

    assert (outcome(is_rerun=True), outcome(is_rerun=False)) == ("flaky", "crashed")
