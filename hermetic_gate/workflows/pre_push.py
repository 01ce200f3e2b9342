"""The pre-push hook. A push of proved trees imports nothing of the jail."""

import os
import sys
from collections.abc import Mapping

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.layout import Project, find_project
from hermetic_gate.project.personal import personal_files
from hermetic_gate.push.proofs import Record, Shelf
from hermetic_gate.push.repository import Commit, exists, peel
from hermetic_gate.reports.console import plain, say

_MOST_NAMED = 10


def pushed_objects(lines: str, environ: Mapping[str, str]) -> dict[str, list[str]]:
    """The id of each object that is pushed, with its refs on the remote."""
    if not lines.strip() and environ.get("PRE_COMMIT"):  # which keeps Git's input, and tells only of one ref
        revision = environ.get("PRE_COMMIT_TO_REF") or environ.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
        return {revision: [environ.get("PRE_COMMIT_REMOTE_BRANCH") or revision]}
    pushed: dict[str, list[str]] = {}
    for line in filter(str.strip, lines.split("\n")):
        words = line.rstrip().rsplit(" ", 3)  # what was typed for the local side may have spaces
        if len(words) != 4 or len(words[1]) not in (40, 64) or words[1].strip("0123456789abcdef"):
            raise UsageError(f"this is not a line of Git's input to a pre-push hook: {plain(line, 200)}")
        if words[1].strip("0") and not words[2].startswith("refs/notes/"):
            pushed.setdefault(words[1], []).append(words[2])
    return pushed


def pre_push() -> int:
    if os.isatty(0):
        raise UsageError("Git runs this with the refs on its input; to try a commit: gate run --commit HEAD")
    project = find_project()
    pushed = _commits(project, pushed_objects(os.fsdecode(sys.stdin.buffer.read()), os.environ))
    shelf = Shelf(project, personal_files(project))
    judged: set[str] = set()
    worst, has_run = 0, False
    for commit, refs in pushed.items():
        name = plain(f"{refs[0]} ({commit.id[:12]})")
        if commit.tree in judged:
            continue
        if proof := shelf.proof(commit.tree):
            judged.add(commit.tree)
            say(f"gate: {name} is already proved, by run {proof.run}")
            _name_ignored_files(proof)
            continue
        from hermetic_gate.workflows.pushed_commit import judge_commit  # late: a proved push must be quick

        judgement = judge_commit(project, commit, refs, name)
        if judgement.is_passed_over:
            continue
        judged.add(commit.tree)
        if not judgement.status and (proof := shelf.proof(commit.tree)):
            _name_ignored_files(proof)
        if judgement.status > 128:
            return judgement.status
        worst, has_run = worst or judgement.status, has_run or judgement.has_run
    if has_run and not worst and all(map(shelf.proof, judged)):
        say("gate: the proof is kept. If the remote has hung up meanwhile, push again: that will be instant.")
    return worst


def _commits(project: Project, pushed: Mapping[str, list[str]]) -> dict[Commit, list[str]]:
    commits: dict[Commit, list[str]] = {}
    for commit, (pushed_id, refs) in zip(peel(project, list(pushed)), pushed.items(), strict=True):
        if commit is not None:
            commits.setdefault(commit, []).extend(refs)
        elif not exists(project, pushed_id):
            raise UsageError(f"{plain(pushed_id)} is pushed, but is not an object of {project.tree}")
    return commits


def _name_ignored_files(proof: Record) -> None:
    if paths := proof.ignored_read:
        more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
        say(
            f"gate: its tests read ignored files, which a fresh clone lacks: {plain(', '.join(paths[:_MOST_NAMED]))}"
            f"{more}\nCommit them, or list what the tests may see in the `ignored` setting."
        )
