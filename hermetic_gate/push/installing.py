"""Put the hook in place, and take it out again. A hook that is there already keeps running."""

import os
import shlex
from pathlib import Path

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.environments import own_program
from hermetic_gate.project.files import replace_file
from hermetic_gate.project.layout import Project
from hermetic_gate.project.settings_file import has_settings
from hermetic_gate.push import hearing, hook_script, own_hooks
from hermetic_gate.push.hook_files import (
    ending_line,
    hook_as_run,
    hook_in_use,
    hooks_in_use,
    is_by_pre_commit,
    is_ours,
    own_hook,
    read_script,
)
from hermetic_gate.push.hook_script import Script
from hermetic_gate.push.installed import is_in_a_hook_of_the_users, is_users_for, manager
from hermetic_gate.push.managers import is_huskys, text_of
from hermetic_gate.push.places import is_gone
from hermetic_gate.reports.console import plain


def install(project: Project) -> str:
    found = manager(project)
    if found and found.runs_gate:
        return f"{found.name} runs gate already"
    if found and is_huskys(hooks_in_use(project)) and found.name == "husky":
        not_set_up = f"Git runs no hook in this work tree until husky is set up here:\n  {found.start}"
        raise UsageError(found.flaw or not_set_up)
    said = _install(project)
    return f"{said}\nBut {found.flaw}" if found and found.flaw else said


def _install(project: Project) -> str:
    hook = _hook_to_change(project)
    before = hook.with_name("pre-push.before-gate")
    place = project.place
    if os.path.realpath(hooks_in_use(project)) != os.path.realpath(hook.parent):
        return _check_hooks_path(project)
    script = read_script(hook) if is_ours(hook) else Script()
    if line := ending_line(script):
        raise UsageError(
            f"{hook} guards nothing, because this line ends it before gate has its turn:\n  {plain(line)}\n"
            "Delete it or move it to the end, and install again."
        )
    if os.path.lexists(hook) and not is_ours(hook):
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
    hook = hook_in_use(project)
    if is_in_a_hook_of_the_users(project):
        return f"{hook} runs gate already"
    text = text_of(hook)
    said = "core.hooksPath is set, and its hooks may be shared, so nothing was installed. "
    if not text:
        call = hearing.call_for(project.place)
        raise UsageError(f"{said}Make {hook} a shell script that can be run, with this line:\n  {call}")
    if not os.access(hook, os.X_OK) and hook.parent == hooks_in_use(project):
        said += f"Git skips a hook that is not executable: `chmod +x {shlex.quote(str(hook))}`. "
    if not is_users_for(hook, project.place):
        raise UsageError(said + own_hooks.remedy(hook, text, project.place))
    raise UsageError((said + (own_hooks.flaw_of(hook, text, project.place) or "")).rstrip())


def _is_written_anew(hook: Path, before: Path) -> bool:
    """Whether a manager has put its hook back, so that the one that gate set aside can go."""
    is_same = hook.is_file() and not hook.is_symlink() and text_of(hook) == text_of(before)
    return is_same or (is_by_pre_commit(hook) and is_by_pre_commit(before))


def _is_left_over(before: Path, hook: Path) -> bool:
    """Once pre-commit calls gate's hook, that does not call pre-commit's earlier one."""
    return hook.suffix == ".legacy" and is_by_pre_commit(before)


def _hook_to_change(project: Project) -> Path:
    hook = hook_as_run(project)
    return hook if is_ours(hook) else own_hook(project)


def uninstall(project: Project) -> str:
    hook = _hook_to_change(project)
    before = hook.with_name("pre-push.before-gate")
    if not is_ours(hook):
        return f"{hook} is not gate's, so nothing was changed"
    script, place = read_script(hook), project.place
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
