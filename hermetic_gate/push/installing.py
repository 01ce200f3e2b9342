"""Put the hook in place, and take it out again. A hook that is there already keeps running."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.files import replace_file
from hermetic_gate.project.git import git
from hermetic_gate.project.layout import Project
from hermetic_gate.project.settings_file import has_settings
from hermetic_gate.push import hook_script
from hermetic_gate.push.hook_script import Script
from hermetic_gate.push.places import is_gone
from hermetic_gate.push.repository import store_of


def install(project: Project) -> str:
    hook = _own_hook(project)
    before = hook.with_name("pre-push.before-gate")
    in_use = _hooks_in_use(project)
    place = project.place
    flag = "" if place == "." else f" --project={shlex.quote(place)}"
    if os.path.realpath(in_use) != os.path.realpath(hook.parent):
        raise UsageError(
            f"core.hooksPath is set, and its hooks may be shared, so nothing was installed. Add this line to "
            f'{in_use / "pre-push"}, before anything that reads the input:\n  gate hook pre-push{flag} "$@" || exit'
        )
    script = _read(hook) if _is_ours(hook) else Script()
    if os.path.lexists(hook) and not _is_ours(hook):
        if os.path.lexists(before):
            raise UsageError(
                f"both {hook} and {before.name} are other hooks; join them into {hook.name} first"
            )
        hook.rename(before)
    gone = tuple(each for each in script.places if each != place and is_gone(project.at(each)))
    places = tuple(each for each in dict.fromkeys((*script.places, place)) if each not in gone)
    script = script._replace(places=places, gate=_own_program(), earlier=_way_to_run(before))
    hook.parent.mkdir(exist_ok=True)
    replace_file(hook, os.fsencode(hook_script.write(script)))
    hook.chmod(0o755)
    said = f"installed {hook}"
    if len(places) > 1:
        said += f", which judges {_listed(places)}"
    if gone:
        said += f"; it no longer judges {_listed(gone)}, where no branch has settings"
    if before.exists():
        said += f"; the hook that was there runs first, as {before.name}"
    return said


def is_installed(project: Project) -> bool:
    """For this project, and with a gate that is still there."""
    return is_named(project) and os.path.exists(_read(_own_hook(project)).gate)


def is_named(project: Project) -> bool:
    """Whether Git runs gate's hook, and that has a line for this project."""
    hook = _own_hook(project)
    if not _is_ours(hook) or not os.access(hook, os.X_OK):
        return False
    is_run = os.path.realpath(_hooks_in_use(project)) == os.path.realpath(hook.parent)
    return is_run and project.place in hook_script.places_in(os.fsdecode(hook.read_bytes()))


def uninstall(project: Project) -> str:
    hook = _own_hook(project)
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


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and hook_script.SIGN.encode() in hook.read_bytes()


def _read(hook: Path) -> Script:
    try:
        return hook_script.read(os.fsdecode(hook.read_bytes()))
    except ValueError as line:
        raise UsageError(
            f"{hook} was left as it is, because this line of gate's was changed or removed:\n  {line}\n"
            f"Put it back, or move the hook away and try again:\n"
            f"  mv -i {shlex.quote(str(hook))} {shlex.quote(f'{hook}.edited')}"
        ) from None


def _listed(places: tuple[str, ...]) -> str:
    return " and ".join("the top folder" if place == "." else place for place in places)


def _own_program() -> str:
    beside = os.path.join(os.path.dirname(sys.executable), "gate")
    found = sys.argv[0] if os.path.basename(sys.argv[0]) == "gate" else shutil.which(beside) or "gate"
    return os.path.abspath(found) if os.path.exists(found) else beside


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
