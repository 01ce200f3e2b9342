"""Where a repository's pre-push hooks are, and whose each is."""

import os
import shlex
from pathlib import Path

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.git import git
from hermetic_gate.project.layout import Project
from hermetic_gate.push import hearing, hook_script, pre_commit
from hermetic_gate.push.hook_script import Script
from hermetic_gate.push.managers import is_huskys, text_of
from hermetic_gate.push.repository import store_of


def own_hook(project: Project) -> Path:
    return store_of(project).parent / "hooks" / "pre-push"


def hooks_in_use(project: Project) -> Path:
    return project.tree / git(project.tree, "rev-parse", "--git-path", "hooks").strip()


def hook_in_use(project: Project) -> Path:
    folder = hooks_in_use(project)
    return (folder.parent if is_huskys(folder) else folder) / "pre-push"


def hook_as_run(project: Project) -> Path:
    """`pre-commit install` gives the hook that it finds another name, and calls it."""
    hook = own_hook(project)
    return hook.with_name("pre-push.legacy") if is_pre_commits(project) else hook


def is_ours(hook: Path) -> bool:
    return hook.is_file() and hook_script.SIGN.encode() in hook.read_bytes()


def is_by_pre_commit(hook: Path) -> bool:
    return pre_commit.SIGN in text_of(hook) and not is_ours(hook)


def is_pre_commits(project: Project) -> bool:
    hook = own_hook(project)
    return is_by_pre_commit(hook) and os.access(hook, os.X_OK)


def read_script(hook: Path) -> Script:
    try:
        return hook_script.read(text_of(hook))
    except ValueError as line:
        raise UsageError(
            f"{hook} was left as it is, because this line of gate's was changed or removed:\n  {line}\n"
            f"Put it back, or move the hook away and try again:\n"
            f"  mv -i {shlex.quote(str(hook))} {shlex.quote(f'{hook}.edited')}"
        ) from None


def ending_line(script: Script) -> str | None:
    return hearing.ending_line(hearing.commands(script.additions.first + script.additions.before_judging))
