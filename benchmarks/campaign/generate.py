"""Draw a project at random. What is slow, such as a hang or xdist, is rare."""

from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import TypeVar

from benchmarks.campaign.project import (
    FAILS,
    JUNIT_RUNNERS,
    SKIPS,
    Check,
    Does,
    Entry,
    Project,
    Runner,
    Suite,
    Trouble,
    Wrapper,
)

T = TypeVar("T")

_REASONS = ("kubectl not found", "needs a GPU", "too slow")
_WRAPPERS = dict.fromkeys(Wrapper, 2) | {Wrapper.NONE: 7, Wrapper.AND: 4, Wrapper.SH: 1}
_CHAINS = (Wrapper.AND, Wrapper.SEMICOLON, Wrapper.PIPE, Wrapper.MAKE, Wrapper.STAMPS)
_IN_PYTEST = {
    Does.PASS: 20,
    Does.XFAIL: 2,
    Does.FAIL: 12,
    Does.FAIL_IN_TEARDOWN: 4,
    Does.EXIT: 4,
    Does.DIE: 2,
    Does.HANG: 1,
    Does.SKIP: 6,
    Does.SKIP_BY_MARKER: 3,
    Does.SKIP_ON_IMPORT: 4,
}
_IN_JUNIT = {Does.PASS: 3, Does.FAIL: 2, Does.SKIP: 1}
_JOBS = {1: 16, 2: 3, 3: 1}
_CAUSES = {Does.EXIT: "crashed", Does.DIE: "crashed", Does.HANG: "timed-out"}


def draw(random: Random, weights: Mapping[T, int]) -> T:
    return random.choices(list(weights), list(weights.values()))[0]


def excused_project(random: Random, wrapper: Wrapper | None = None) -> Project:
    """A project whose register speaks for every failure, skip and flake."""
    wrapper = wrapper or draw(random, _WRAPPERS)
    names = "a"
    if wrapper in (*_CHAINS, Wrapper.SCRIPT):
        names = draw(random, {"a": 4, "ab": 7, "abc": 1})
    suites = [_pytest_suite(random, name) for name in names]
    if wrapper in (*_CHAINS, Wrapper.NONE) and random.random() < 0.3:
        place = random.randrange(len(suites))
        suites[place] = _junit_suite(random, names[place])
    project = Project(tuple(suites), wrapper, jobs=draw(random, _JOBS))
    if wrapper in _CHAINS and random.random() < 0.5:
        project = replace(project, lint_status=0)
    if wrapper is not Wrapper.TWICE and random.random() < 0.25:
        project = replace(project, retries=draw(random, {1: 3, 2: 1}))
        if random.random() < 0.75:
            flake = Check(random.choice(project.checks).name, Does.FLAKE)
            project = project.with_check(_excused(random, flake))
    return project


def plain_project(random: Random, wrapper: Wrapper | None = None) -> Project:
    """Passing tests in pytest, as the ground for a story about proofs."""
    wrapper = wrapper or draw(random, _WRAPPERS | {Wrapper.TWICE: 0, Wrapper.NONE: 20})
    checks = tuple(Check(f"test_a{number}") for number in range(random.randint(2, 4)))
    return Project((Suite("a", checks),), wrapper, jobs=draw(random, _JOBS))


def with_flaw(random: Random, project: Project) -> Project:
    """The same project, with one thing that nothing excuses."""
    flaws = {_bad_check: 5}
    if any(suite.runner is Runner.PYTEST for suite in project.suites):
        flaws[_bad_session] = 3
    if any(suite.runner in JUNIT_RUNNERS for suite in project.suites):
        flaws[_bad_junit] = 5
    if project.wrapper in _CHAINS:
        flaws[_bad_lint] = 3
        flaws[_blind_step] = 1
    if project.wrapper is Wrapper.TWICE:
        flaws[_changing_check] = 12
    return draw(random, flaws)(random, project)


def _pytest_suite(random: Random, name: str) -> Suite:
    checks = [Check(f"test_{name}0")]
    for number in range(1, random.randint(2, 4)):
        checks.append(_excused(random, Check(f"test_{name}{number}", draw(random, _IN_PYTEST))))
    random.shuffle(checks)
    return Suite(name, tuple(checks), uses_xdist=random.random() < 0.04)


def _junit_suite(random: Random, name: str) -> Suite:
    paths = ("/users", "/orders", "/health")
    checks = tuple(_excused(random, Check(f"GET {path}", draw(random, _IN_JUNIT))) for path in paths)
    return Suite(name, checks, random.choice((Runner.JUNIT, Runner.LENIENT_JUNIT)))


def _excused(random: Random, check: Check) -> Check:
    if check.does in FAILS:
        cause = random.choice(("failed", _CAUSES.get(check.does, "failed")))
        return replace(check, entry=Entry("quarantined", cause))
    if check.does is Does.FLAKE:
        return replace(check, entry=Entry(draw(random, {"accepted": 3, "quarantined": 1}), "flaky"))
    if check.does in SKIPS:
        reason = random.choice(_REASONS)
        disposition = random.choice(("accepted", "not-applicable"))
        return replace(check, reason=reason, entry=Entry(disposition, "skipped", reason))
    return check


def _bad_check(random: Random, project: Project) -> Project:
    """A test with no entry, or with one that just misses."""
    suite = random.choice(project.suites)
    weights = _IN_JUNIT if suite.runner in JUNIT_RUNNERS else _IN_PYTEST
    does = draw(random, weights | {Does.PASS: 0, Does.XFAIL: 0})
    if project.retries and random.random() < 0.3:
        does = Does.FLAKE
    check = _excused(random, Check(random.choice(suite.checks).name, does))
    assert check.entry
    misses = [
        None,
        None,
        replace(check.entry, disposition=random.choice(("open", "fixed"))),
        replace(check.entry, is_for_this_machine=False),
    ]
    if does in SKIPS:
        misses += [replace(check.entry, reason="an earlier reason"), Entry("quarantined", "failed")]
    else:
        misses.append(Entry("accepted", "skipped"))
    if does in FAILS:
        misses.append(Entry("accepted", "flaky"))
    return project.with_check(replace(check, entry=random.choice(misses)))


def _bad_session(random: Random, project: Project) -> Project:
    suite = random.choice([suite for suite in project.suites if suite.runner is Runner.PYTEST])
    return _with_suite(project, replace(suite, trouble=random.choice(list(Trouble))))


def _bad_junit(random: Random, project: Project) -> Project:
    (suite,) = (suite for suite in project.suites if suite.runner in JUNIT_RUNNERS)
    failing = Check("GET /users/:id", Does.FAIL)
    if random.random() < 0.3:
        return _with_suite(project, Suite(suite.name, (failing,), Runner.HOLLOW_JUNIT))
    near_namesake = _excused(random, Check("GET /users", Does.FAIL))
    return _with_suite(project, replace(suite, checks=(near_namesake, failing)))


def _bad_lint(random: Random, project: Project) -> Project:
    return replace(project, lint_status=random.choice((1, 1, 2, 127)))


def _blind_step(random: Random, project: Project) -> Project:
    skipping = Check("test_z0", Does.SKIP, random.choice(_REASONS))
    return replace(project, suites=(*project.suites, Suite("z", (skipping,), Runner.BLIND_PYTEST)))


def _changing_check(random: Random, project: Project) -> Project:
    """A test that does one thing in the command's first pytest, and another in its second."""
    check = random.choice(
        (Check("test_odd", Does.FLAKE), _excused(random, Check("test_odd", Does.SKIP_ANEW)))
    )
    return project.with_check(check)


def _with_suite(project: Project, new: Suite) -> Project:
    return replace(
        project, suites=tuple(new if suite.name == new.name else suite for suite in project.suites)
    )
