"""The pre-push hook. A push of proved trees imports nothing of the jail."""

import os
import sys
from collections.abc import Mapping

from hermetic_gate.model.errors import EXIT_UNCONFIRMED, EXIT_USAGE, Refusal, UsageError
from hermetic_gate.project.layout import Project, find_project
from hermetic_gate.push.proofs import find_proof, narrows_selection
from hermetic_gate.push.repository import Commit, exists, peel
from hermetic_gate.reports.console import plain, say

_NEXT_STEPS = {
    1: "Mend what failed, commit, and push again. To repeat this run: gate run --commit {commit}",
    3: "Mend each gap, or `gate register update`, `gate register accept`, and commit flake_register.yaml.",
    124: "Mend the hang, commit, and push again. To repeat this run: gate run --commit {commit}",
}


def pushed_objects(lines: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The id of each object that is pushed, with its ref on the remote."""
    if not lines.strip() and environ.get("PRE_COMMIT"):  # which keeps Git's input, and tells only of one ref
        revision = environ.get("PRE_COMMIT_TO_REF") or environ.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
        return {revision: environ.get("PRE_COMMIT_REMOTE_BRANCH") or revision}
    pushed: dict[str, str] = {}
    for line in filter(str.strip, lines.split("\n")):
        words = line.rstrip().rsplit(" ", 3)  # what was typed for the local side may have spaces
        if len(words) != 4 or len(words[1]) not in (40, 64) or words[1].strip("0123456789abcdef"):
            raise UsageError(f"this is not a line of Git's input to a pre-push hook: {plain(line, 200)}")
        if words[1].strip("0") and not words[2].startswith("refs/notes/"):
            pushed.setdefault(words[1], words[2])
    return pushed


def pre_push() -> int:
    if os.isatty(0):
        raise UsageError("Git runs this with the refs on its input; to try a commit: gate run --commit REV")
    project = find_project()
    pushed = pushed_objects(os.fsdecode(sys.stdin.buffer.read()), os.environ)
    if narrows_selection(os.environ.get("PYTEST_ADDOPTS", "")):
        say("gate: PYTEST_ADDOPTS narrows the selection, so the hook runs without it")
        del os.environ["PYTEST_ADDOPTS"]
    trees: dict[str, tuple[Commit, str]] = {}
    for commit, (pushed_id, ref) in zip(peel(project, list(pushed)), pushed.items(), strict=True):
        if commit is not None:
            trees.setdefault(commit.tree, (commit, plain(f"{ref} ({commit.id[:12]})")))
        elif not exists(project, pushed_id):
            raise UsageError(f"{plain(pushed_id)} is pushed, but is not an object of {project.tree}")

    worst, has_run = 0, False
    for commit, name in trees.values():
        if run := find_proof(project, commit.tree):
            say(f"gate: {name} is already proved, by run {run}")
            continue
        say(f"gate: testing {name}")
        status, has_run = _judge(project, commit), True
        if status:
            step = _NEXT_STEPS.get(status, "Mend the cause, and push again.").format(commit=commit.id[:12])
            say(f"\ngate: the push is blocked by {name}, with exit status {status}.\n{step}")
        if status > 128:
            return status
        worst = worst or status
    if has_run and not worst and all(find_proof(project, tree) for tree in trees):
        say("gate: the proof is kept. If the remote has hung up meanwhile, push again: that will be instant.")
    return worst


def _judge(project: Project, commit: Commit) -> int:
    import datetime

    from hermetic_gate.project.machine import machine_class
    from hermetic_gate.push.proving import request_for
    from hermetic_gate.register.excusing import describe_lapses, lapses
    from hermetic_gate.supervisor.run import run_and_report

    try:
        with request_for(project, commit.id, None, lambda settings: settings) as request:
            machine = machine_class(request.settings.machine_class)
            if lapsed := lapses(request.register, machine, datetime.date.today()):
                say(f"gate: {plain(describe_lapses(lapsed))}; `gate register check` lists them")
                return EXIT_UNCONFIRMED
            _find_environment(project, request.settings.command[0])
            return run_and_report(request).result.exit_code
    except UsageError as error:
        say(f"gate: {error}")
        return EXIT_USAGE
    except Refusal as refusal:
        say(f"gate: refused: {refusal.cause}\n{refusal.remedy}")
        return refusal.exit_code


def _find_environment(project: Project, program: str) -> None:
    """An editor pushes with no environment activated."""
    import shutil

    for folder in (str(project.root / ".venv" / "bin"), os.path.dirname(sys.executable)):
        if not shutil.which(program) and shutil.which(program, path=folder):
            os.environ["PATH"] = os.pathsep.join((folder, *os.get_exec_path()))
