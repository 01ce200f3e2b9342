"""The hook's judgement of a commit that has no proof."""

import datetime
import os
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hermetic_gate.job import Job
from hermetic_gate.model.errors import (
    EXIT_FAILED,
    EXIT_TIMED_OUT,
    EXIT_UNCONFIRMED,
    EXIT_USAGE,
    Refusal,
    UsageError,
)
from hermetic_gate.model.steering import sift
from hermetic_gate.model.verdict import Result
from hermetic_gate.project.layout import Project
from hermetic_gate.project.machine import machine_class
from hermetic_gate.push import rules
from hermetic_gate.push.inheriting import Inherited, inherit
from hermetic_gate.push.policy import why_passed_over
from hermetic_gate.push.repository import Commit, peel
from hermetic_gate.push.selecting import outside_selectors
from hermetic_gate.push.wording import spell_words
from hermetic_gate.register.excusing import describe_lapses, lapses, renewal
from hermetic_gate.reports.console import plain, say
from hermetic_gate.reports.next_steps import accept_flakes, accept_gaps, name_of
from hermetic_gate.workflows.run import run
from hermetic_gate.workflows.subject import Request, open_subject

_MEND_THE_CAUSE = "Mend the cause, and push again."
_OF_OTHER_CODE = (rules.REASON_NAMES[rules.ForeignImport], rules.REASON_NAMES[rules.ReadWorkTree])


class Judgement(NamedTuple):
    status: int
    next_step: str = _MEND_THE_CAUSE
    has_run: bool = False
    is_passed_over: bool = False


def judge_commit(project: Project, commit: Commit, refs: Sequence[str], name: str) -> Judgement:
    try:
        if reason := why_passed_over(project, commit, refs):
            say(f"gate: {name} is passed over: {reason}")
            return Judgement(0, is_passed_over=True)
        judgement = _judge(project, commit, name, without=())
    except UsageError as error:
        say(f"gate: {error}")
        judgement = Judgement(EXIT_USAGE)
    except Refusal as refusal:
        say(f"gate: refused: {refusal.cause}\n{refusal.remedy}")
        judgement = Judgement(refusal.exit_code)
    if judgement.status:
        say(
            f"\ngate: the push is blocked by {name}, with exit status {judgement.status}.\n{judgement.next_step}"
        )
    return judgement


def _judge(project: Project, commit: Commit, name: str, without: Collection[str]) -> Judgement:
    with open_subject(project, Request(commit.id, as_hook=True, without=without)) as subject:
        job = subject.job
        if lapsed := lapses(
            subject.register, machine_class(job.settings.machine_class), datetime.date.today()
        ):
            say(f"gate: {plain(describe_lapses(lapsed))}")
            return Judgement(
                EXIT_UNCONFIRMED,
                _to_change_register(job, commit, "Mend that, or renew it", [renewal(lapsed)]),
            )
        if not subject.borrowed and (inherited := inherit(job, subject.register)):
            say(f"gate: {name} needs no run: {_describe(inherited)}")
            return Judgement(0)
        if not without:
            say(f"gate: testing {name}")
            _say_what_is_left_out(job)
            if subject.has_ignored_register:
                line = _in_the_project(job, shlex.join(["git", "add", "--force", job.settings.register]))
                say(f"gate: the hook goes without the register, which Git ignores. To commit it: {line}")
        result, folder = run(subject, advises=False)
    if result.exit_code:
        return Judgement(
            result.exit_code, _next_step(job, commit, result, name_of(result, folder)), has_run=True
        )
    selectors = outside_selectors(job, result.ledger.provenance)
    if variables := [each.name for each in selectors if each.kind == "variable" and each.name not in without]:
        say(
            f"\ngate: {plain(', '.join(variables))} chose the tests, so the hook runs them again without that"
        )
        return _judge(project, commit, name, [*without, *variables])
    # Even where unconfirmed runs may be pushed: this one was not of the commit, or not of its whole suite.
    proof = result.ledger.proof
    is_of_something_else = selectors or (proof and proof.reason in _OF_OTHER_CODE)
    return Judgement(EXIT_UNCONFIRMED if is_of_something_else else 0, has_run=True)


def _describe(inherited: Inherited) -> str:
    paths = inherited.differing
    if not paths:
        return f"run {inherited.run} tested it"
    more = f" and {len(paths) - 3} more" if paths[3:] else ""
    return plain(f"it differs from the tree of run {inherited.run} only in {', '.join(paths[:3])}{more}")


def _say_what_is_left_out(job: Job) -> None:
    for name, (_, dropped) in sift(os.environ).items():
        if dropped:
            words = plain(spell_words(dropped), 200)
            say(f"gate: the hook runs without `{words}` of {plain(name)}, which can change what is tested")
    for key, file in job.personal.unproving.items():
        part = "the variables that steer a runner in " if key == "env" else ""
        say(
            plain(
                f"gate: the hook ignores {part}`{key}` of {file}, which can change what is tested or how it is judged"
            )
        )


def _next_step(job: Job, commit: Commit, result: Result, run: str) -> str:
    lines = list(filter(None, (accept_gaps(result, run), accept_flakes(result, run))))
    if result.exit_code == EXIT_UNCONFIRMED and lines:
        return _to_change_register(job, commit, "Mend what is unconfirmed, or accept it", lines)
    if result.exit_code not in (EXIT_FAILED, EXIT_TIMED_OUT):
        return _MEND_THE_CAUSE
    is_as_a_plain_run = job.environ == os.environ and not job.personal.unproving
    line = f"gate run {'' if is_as_a_plain_run else '--as-hook '}--commit {commit.id[:12]}"
    what = "what failed" if result.exit_code == EXIT_FAILED else "the hang"
    return f"Mend {what}, commit, and push again. To repeat this run: {_in_the_project(job, line)}"


def _to_change_register(job: Job, commit: Commit, what: str, lines: Sequence[str]) -> str:
    register, then = job.settings.register, "push again"
    if not os.path.isabs(register):
        is_checked_out = peel(job.project, ["HEAD"]) == [commit]
        then = f"commit {register}{'' if is_checked_out else ' on the branch that you push'}, and {then}"
    return "\n".join([f"{what}:", *(f"  {_in_the_project(job, line)}" for line in lines), f"Then {then}."])


def _in_the_project(job: Job, line: str) -> str:
    """The hook may judge a project in another folder than the one that the user pushes from."""
    root, typed_in = job.project.root, job.project.tree / os.environ.get("GIT_PREFIX", "")
    return line if typed_in.is_relative_to(root) else f"(cd {shlex.quote(str(root))} && {line})"
