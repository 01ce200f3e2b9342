"""Whether a push reaches gate: through its own hook, a manager's, or one of the user's."""

import os
import shlex
from pathlib import Path

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.layout import Project
from hermetic_gate.push import hearing, hook_script, own_hooks
from hermetic_gate.push.hook_files import (
    ending_line,
    hook_as_run,
    hook_in_use,
    hooks_in_use,
    is_by_pre_commit,
    is_ours,
    read_script,
)
from hermetic_gate.push.managers import Manager, is_huskys, manager_of, text_of, why_husky_is_off
from hermetic_gate.reports.console import plain


def is_installed(project: Project) -> bool:
    """For this project, with a gate that is still there, and with nothing in its way."""
    if not is_named(project):
        found = manager(project)
        return bool(found and found.runs_gate) or is_in_a_hook_of_the_users(project)
    hook = hook_as_run(project)
    script, ahead = read_script(hook), hook_script.lines_ahead_of_input(text_of(hook))
    return os.path.exists(script.gate) and not ending_line(script) and not hearing.commands(ahead)


def is_named(project: Project) -> bool:
    """Whether Git runs gate's hook, and that has a line for this project."""
    hook = hook_as_run(project)
    if not is_ours(hook) or not os.access(hook, os.X_OK):
        return False
    is_run = os.path.realpath(hooks_in_use(project)) == os.path.realpath(hook.parent)
    return is_run and project.place in hook_script.places_in(text_of(hook))


def manager(project: Project) -> Manager | None:
    return manager_of(project, hooks_in_use(project))


def flaw_of_own_hook(project: Project) -> str | None:
    """If Git runs a hook of the user's that has a line for this project."""
    hook = hook_in_use(project)
    if not is_users_for(hook, project.place):
        return None
    return own_hooks.flaw_of(hook, text_of(hook), project.place)


def is_users_for(hook: Path, place: str) -> bool:
    """Whether the hook is not gate's, and has a line for that project."""
    return not is_ours(hook) and own_hooks.names(text_of(hook), place)


def is_in_a_hook_of_the_users(project: Project) -> bool:
    hooks, hook = hooks_in_use(project), hook_in_use(project)
    if not os.access(hooks / "pre-push", os.X_OK) or not is_users_for(hook, project.place):
        return False
    if is_huskys(hooks) and why_husky_is_off(os.environ):
        return False
    return not own_hooks.flaw_of(hook, text_of(hook), project.place, stops_at_failure=is_huskys(hooks))


def was_told_of_no_ref(project: Project) -> bool:
    """For a hook whose input is empty: whether Git surely gave none. Raises UsageError if a line took it."""
    hook = hook_in_use(project)
    if is_by_pre_commit(hook):
        hook = hook.with_name("pre-push.legacy")
    text = text_of(hook)
    if is_ours(hook):
        try:
            ahead = hearing.commands(hook_script.lines_ahead_of_input(text))
        except ValueError:
            return False
        line, is_sure = hearing.reading_line(ahead), not ahead
    elif hearing.calls_gate(text):
        own = hearing.OwnHook(text, project.place)
        line, is_sure = own.reading, own.surely_hears
    else:
        return False
    if line:
        enter = f"(cd {shlex.quote(str(project.root))} && gate hook install)"
        raise UsageError(
            f"the push is blocked, because this line of {hook} takes the list of refs before gate gets it:\n"
            f"  {plain(line)}\nTo mend that: {'gate hook install' if project.place == '.' else enter}"
        )
    return is_sure
