"""Put the hook in place, and take it out again. A hook that is there already keeps running."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.files import replace_file
from hermetic_gate.project.layout import Project
from hermetic_gate.push.repository import git, store_of

_SIGN = "# Written by `gate hook install`; `gate hook uninstall` puts back what was here before."
_SCRIPT = """\
#!/bin/sh
{sign}
gate={gate}
[ -x "$gate" ] || gate=$(command -v gate) || {{
    echo "gate: the push is blocked, because this hook cannot find gate." >&2
    echo "Install hermetic-gate and run 'gate hook install' again, or delete $0" >&2
    exit 127
}}
before=$0.before-gate
if [ -x "$before" ]; then
    refs=$(cat)
    feed() {{ [ -z "$refs" ] || printf '%s\\n' "$refs"; }}
    feed | {before} "$@" || exit
    {enter}feed | "$gate" hook pre-push "$@"
else
    {enter}exec "$gate" hook pre-push "$@"
fi
"""


def install(project: Project) -> str:
    hook = store_of(project).parent / "hooks" / "pre-push"
    before = hook.with_name("pre-push.before-gate")
    in_use = project.tree / git(project.tree, "rev-parse", "--git-path", "hooks").strip()
    place = os.path.relpath(project.root, project.tree)
    enter = "" if place == "." else f"cd {shlex.quote(place)} && "
    if os.path.realpath(in_use) != os.path.realpath(hook.parent):
        raise UsageError(
            f"core.hooksPath is set, and its hooks may be shared, so nothing was installed. Add this line to "
            f'{in_use / "pre-push"}, before anything that reads the input:\n  ({enter}gate hook pre-push "$@") || exit'
        )
    if os.path.lexists(hook) and not _is_ours(hook):
        if os.path.lexists(before):
            raise UsageError(
                f"both {hook} and {before.name} are other hooks; join them into {hook.name} first"
            )
        hook.rename(before)
    script = _SCRIPT.format(
        sign=_SIGN, gate=shlex.quote(_own_program()), before=_way_to_run(before), enter=enter
    )
    hook.parent.mkdir(exist_ok=True)
    replace_file(hook, os.fsencode(script))
    hook.chmod(0o755)
    return f"installed {hook}" + (
        f"; the hook that was there runs first, as {before.name}" if before.exists() else ""
    )


def uninstall(project: Project) -> str:
    hook = store_of(project).parent / "hooks" / "pre-push"
    before = hook.with_name("pre-push.before-gate")
    if not _is_ours(hook):
        return f"{hook} is not gate's, so nothing was changed"
    if os.path.lexists(before):
        before.replace(hook)
        return f"removed the hook, and put back the earlier {hook}"
    hook.unlink()
    return f"removed {hook}"


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and _SIGN.encode() in hook.read_bytes()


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
