"""Put the hook in place, and take it out again. A hook that is there already keeps running."""

import os
import shlex
from pathlib import Path

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.environments import own_program
from hermetic_gate.project.files import replace_file
from hermetic_gate.project.git import git
from hermetic_gate.project.layout import Project
from hermetic_gate.project.settings_file import has_settings
from hermetic_gate.push import hearing, hook_script, own_hooks, pre_commit
from hermetic_gate.push.hook_script import Script
from hermetic_gate.push.managers import Manager, is_huskys, manager_of, text_of, why_husky_is_off
from hermetic_gate.push.places import is_gone
from hermetic_gate.push.repository import store_of
from hermetic_gate.reports.console import plain


def install(project: Project) -> str:
    found = manager(project)
    if found and found.runs_gate:
        return f"{found.name} runs gate already"
    if found and is_huskys(_hooks_in_use(project)) and found.name == "husky":
        not_set_up = f"Git runs no hook in this work tree until husky is set up here:\n  {found.start}"
        raise UsageError(found.flaw or not_set_up)
    said = _install(project)
    return f"{said}\nBut {found.flaw}" if found and found.flaw else said


def _install(project: Project) -> str:
    hook = _hook_to_change(project)
    before = hook.with_name("pre-push.before-gate")
    place = project.place
    if os.path.realpath(_hooks_in_use(project)) != os.path.realpath(hook.parent):
        return _check_hooks_path(project)
    script = _read(hook) if _is_ours(hook) else Script()
    if line := _ending_line(script):
        raise UsageError(
            f"{hook} guards nothing, because this line ends it before gate has its turn:\n  {plain(line)}\n"
            "Delete it or move it to the end, and install again."
        )
    if os.path.lexists(hook) and not _is_ours(hook):
        if os.path.lexists(before) and not _is_written_anew(hook, before):
            raise UsageError(
                f"both {hook} and {before.name} are other hooks; join them into {hook.name} first"
            )
        hook.rename(before)
    gone = tuple(each for each in script.places if each != place and is_gone(project.at(each)))
    places = tuple(each for each in dict.fromkeys((*script.places, place)) if each not in gone)
    script = script._replace(places=places, gate=own_program(), earlier=_way_to_run(before))
    hook.parent.mkdir(exist_ok=True)
    replace_file(hook, os.fsencode(hook_script.write(script)))
    hook.chmod(0o755)
    said = f"installed {hook}"
    if len(places) > 1:
        said += f", which judges {_listed(places)}"
    if gone:
        said += f"; it no longer judges {_listed(gone)}, where no branch has settings"
    if before.exists() and not _is_left_over(before, hook):
        said += f"; the hook that was there runs first, as {before.name}"
    return said


def _check_hooks_path(project: Project) -> str:
    """Its hooks may be shared, so they are only read."""
    hook = _hook_in_use(project)
    if _is_in_a_hook_of_the_users(project):
        return f"{hook} runs gate already"
    text = text_of(hook)
    said = "core.hooksPath is set, and its hooks may be shared, so nothing was installed. "
    if not text:
        call = hearing.call_for(project.place)
        raise UsageError(f"{said}Make {hook} a shell script that can be run, with this line:\n  {call}")
    if not os.access(hook, os.X_OK) and hook.parent == _hooks_in_use(project):
        said += f"Git skips a hook that is not executable: `chmod +x {shlex.quote(str(hook))}`. "
    if _is_ours(hook) or not own_hooks.names(text, project.place):
        raise UsageError(said + own_hooks.remedy(hook, text, project.place))
    raise UsageError((said + (own_hooks.flaw_of(hook, text, project.place) or "")).rstrip())


def _is_in_a_hook_of_the_users(project: Project) -> bool:
    hooks, hook = _hooks_in_use(project), _hook_in_use(project)
    if _is_ours(hook) or not os.access(hooks / "pre-push", os.X_OK):
        return False
    text = text_of(hook)
    if not own_hooks.names(text, project.place) or (is_huskys(hooks) and why_husky_is_off(os.environ)):
        return False
    return not own_hooks.flaw_of(hook, text, project.place, stops_at_failure=is_huskys(hooks))


def flaw_of_own_hook(project: Project) -> str | None:
    """If Git runs a hook of the user's that has a line for this project."""
    hook = _hook_in_use(project)
    text = text_of(hook)
    if _is_ours(hook) or not own_hooks.names(text, project.place):
        return None
    return own_hooks.flaw_of(hook, text, project.place)


def is_installed(project: Project) -> bool:
    """For this project, with a gate that is still there, and with nothing in its way."""
    if not is_named(project):
        found = manager(project)
        return bool(found and found.runs_gate) or _is_in_a_hook_of_the_users(project)
    hook = _hook_as_run(project)
    script, ahead = _read(hook), hook_script.lines_ahead_of_input(text_of(hook))
    return os.path.exists(script.gate) and not _ending_line(script) and not hearing.commands(ahead)


def manager(project: Project) -> Manager | None:
    return manager_of(project, _hooks_in_use(project))


def is_pre_commits(project: Project) -> bool:
    hook = _own_hook(project)
    return _is_by_pre_commit(hook) and os.access(hook, os.X_OK)


def _is_by_pre_commit(hook: Path) -> bool:
    return pre_commit.SIGN in text_of(hook) and not _is_ours(hook)


def _is_written_anew(hook: Path, before: Path) -> bool:
    """Whether a manager has put its hook back, so that the one that gate set aside can go."""
    is_same = hook.is_file() and not hook.is_symlink() and text_of(hook) == text_of(before)
    return is_same or (_is_by_pre_commit(hook) and _is_by_pre_commit(before))


def _is_left_over(before: Path, hook: Path) -> bool:
    """Once pre-commit calls gate's hook, that does not call pre-commit's earlier one."""
    return hook.suffix == ".legacy" and _is_by_pre_commit(before)


def _hook_to_change(project: Project) -> Path:
    hook = _hook_as_run(project)
    return hook if _is_ours(hook) else _own_hook(project)


def _hook_as_run(project: Project) -> Path:
    """`pre-commit install` gives the hook that it finds another name, and calls it."""
    hook = _own_hook(project)
    return hook.with_name("pre-push.legacy") if is_pre_commits(project) else hook


def was_told_of_no_ref(project: Project) -> bool:
    """For a hook whose input is empty: whether Git surely gave none. Raises UsageError if a line took it."""
    hook = _hook_in_use(project)
    if _is_by_pre_commit(hook):
        hook = hook.with_name("pre-push.legacy")
    text = text_of(hook)
    if _is_ours(hook):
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


def is_named(project: Project) -> bool:
    """Whether Git runs gate's hook, and that has a line for this project."""
    hook = _hook_as_run(project)
    if not _is_ours(hook) or not os.access(hook, os.X_OK):
        return False
    is_run = os.path.realpath(_hooks_in_use(project)) == os.path.realpath(hook.parent)
    return is_run and project.place in hook_script.places_in(text_of(hook))


def uninstall(project: Project) -> str:
    hook = _hook_to_change(project)
    before = hook.with_name("pre-push.before-gate")
    if not _is_ours(hook):
        return f"{hook} is not gate's, so nothing was changed"
    script, place = _read(hook), project.place
    if len(script.places) == 1 and not has_settings(project.root):
        place = script.places[0]  # no project is here, so the only one is meant
    others = tuple(each for each in script.places if each != place)
    if others and place not in script.places:
        return f"{hook} judges only {_listed(others)}, so nothing was changed; run this there"
    if others:
        replace_file(hook, os.fsencode(hook_script.write(script._replace(places=others))))
        return f"{hook} now judges only {_listed(others)}"
    if _is_left_over(before, hook):
        before.unlink()
    if added := "".join(script.additions):
        text = f"{script.shebang}\n{added}"
        if os.path.lexists(before):
            text = hook_script.write(script._replace(places=()))
        replace_file(hook, os.fsencode(text))
        return f"{hook} no longer runs gate; the lines that you added to it stay"
    if os.path.lexists(before):
        before.replace(hook)
        return f"removed the hook, and put back the earlier {hook}"
    hook.unlink()
    return f"removed {hook}"


def _own_hook(project: Project) -> Path:
    return store_of(project).parent / "hooks" / "pre-push"


def _hooks_in_use(project: Project) -> Path:
    return project.tree / git(project.tree, "rev-parse", "--git-path", "hooks").strip()


def _hook_in_use(project: Project) -> Path:
    folder = _hooks_in_use(project)
    return (folder.parent if is_huskys(folder) else folder) / "pre-push"


def _ending_line(script: Script) -> str | None:
    return hearing.ending_line(hearing.commands(script.additions.first + script.additions.before_judging))


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and hook_script.SIGN.encode() in hook.read_bytes()


def _read(hook: Path) -> Script:
    try:
        return hook_script.read(text_of(hook))
    except ValueError as line:
        raise UsageError(
            f"{hook} was left as it is, because this line of gate's was changed or removed:\n  {line}\n"
            f"Put it back, or move the hook away and try again:\n"
            f"  mv -i {shlex.quote(str(hook))} {shlex.quote(f'{hook}.edited')}"
        ) from None


def _listed(places: tuple[str, ...]) -> str:
    return " and ".join("the top folder" if place == "." else place for place in places)


def _way_to_run(before: Path) -> str:
    """A shell script that serves several hooks tells them apart by its own name, so it has to keep that."""
    text = before.read_text(errors="replace") if before.is_file() else ""
    shebang = text.partition("\n")[0]
    if (
        shebang.startswith("#!")
        and shebang.endswith("sh")
        and "basename" in text
        and "BASH_SOURCE" not in text
    ):
        return f"""before=$before {shebang[2:].strip()} -c '. "$before"' "$0\""""
    return '"$before"'
