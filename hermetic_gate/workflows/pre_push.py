"""The pre-push hook. A push of proved trees imports nothing of the jail."""

import os
import sys
from collections.abc import Mapping

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.layout import find_project
from hermetic_gate.push.proofs import Proved, find_proof
from hermetic_gate.push.repository import Commit, exists, peel
from hermetic_gate.reports.console import plain, say

_NEXT_STEPS = {
    1: "Mend what failed, commit, and push again. To repeat this run: gate run --commit {commit}",
    3: "Mend each gap, or `gate register update`, `gate register accept`, and commit flake_register.yaml.",
    124: "Mend the hang, commit, and push again. To repeat this run: gate run --commit {commit}",
}
_MOST_NAMED = 10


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
    trees: dict[str, tuple[Commit, str]] = {}
    for commit, (pushed_id, ref) in zip(peel(project, list(pushed)), pushed.items(), strict=True):
        if commit is not None:
            trees.setdefault(commit.tree, (commit, plain(f"{ref} ({commit.id[:12]})")))
        elif not exists(project, pushed_id):
            raise UsageError(f"{plain(pushed_id)} is pushed, but is not an object of {project.tree}")

    worst, has_run = 0, False
    for commit, name in trees.values():
        if proved := find_proof(project, commit.tree):
            say(f"gate: {name} is already proved, by run {proved.run}")
            _name_ignored_files(proved)
            continue
        say(f"gate: testing {name}")
        from hermetic_gate.workflows.pushed_commit import judge_commit  # late: a proved push must be quick

        status, has_run = judge_commit(project, commit), True
        if status:
            step = _NEXT_STEPS.get(status, "Mend the cause, and push again.").format(commit=commit.id[:12])
            say(f"\ngate: the push is blocked by {name}, with exit status {status}.\n{step}")
        elif proved := find_proof(project, commit.tree):
            _name_ignored_files(proved)
        if status > 128:
            return status
        worst = worst or status
    if has_run and not worst and all(find_proof(project, tree) for tree in trees):
        say("gate: the proof is kept. If the remote has hung up meanwhile, push again: that will be instant.")
    return worst


def _name_ignored_files(proved: Proved) -> None:
    if paths := proved.ignored_read:
        more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
        say(
            f"gate: its tests read ignored files, which a fresh clone lacks: {plain(', '.join(paths[:_MOST_NAMED]))}"
            f"{more}\nCommit them, or list what the tests may see in the `ignored` setting."
        )
