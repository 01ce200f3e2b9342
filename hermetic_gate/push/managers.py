"""lefthook and husky, which take Git's hooks over: whether they will run gate, and what to do if not."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hermetic_gate.project.layout import Project
from hermetic_gate.push import hearing
from hermetic_gate.reports.console import plain

_LEFTHOOK_FILES = ("lefthook*.*", ".lefthook*.*", ".config/lefthook*.*")
_LEFTHOOK_FORMATS = (".yml", ".yaml", ".toml", ".json", ".jsonc")
_LEFTHOOK_ENTRY = """\
pre-push:
  follow: true
  scripts:
    gate.sh:
      runner: sh
      use_stdin: true"""


class Manager(NamedTuple):
    name: str
    start: str  # the command that has Git run it
    is_active: bool  # Git runs it at a push
    flaw: str | None  # why its settings do not have every ref judged, and the remedy

    @property
    def runs_gate(self) -> bool:
        return self.is_active and not self.flaw


def manager_of(project: Project, hooks: Path) -> Manager | None:
    """The one that has the pre-push hook, or will take it. `hooks` is the folder that Git looks in."""
    return _lefthook(project, hooks) or _husky(project, hooks)


def is_huskys(hooks: Path) -> bool:
    """husky keeps stubs in `_`, and rewrites them. They run the user's files beside that folder."""
    return hooks.name == "_" and (hooks.parent.name == ".husky" or (hooks / "husky.sh").exists())


def text_of(hook: Path) -> str:
    return os.fsdecode(hook.read_bytes()) if hook.is_file() else ""


def _husky(project: Project, hooks: Path) -> Manager | None:
    folder = hooks.parent if is_huskys(hooks) else project.tree / ".husky"
    if not is_huskys(hooks) and (hooks == folder or not folder.is_dir()):  # husky 8 has no stubs
        return None
    script, flaw = folder / "pre-push", None
    if not hearing.judges(text_of(script), project.place, stops_at_failure=True):
        flaw = (
            "husky has Git pass over all hooks but its own, once it is set up, as by `npm install`. "
            f"Put this line first in {script}:\n  {hearing.call_for(project.place)}"
        )
    is_active = is_huskys(hooks) and os.access(hooks / "pre-push", os.X_OK)
    return Manager("husky", "npx husky", is_active, flaw)


def _lefthook(project: Project, hooks: Path) -> Manager | None:
    files = [file for pattern in _LEFTHOOK_FILES for file in project.tree.glob(pattern)]
    files = [file for file in files if file.suffix in _LEFTHOOK_FORMATS]
    if not files:
        return None
    try:
        settings = _lefthook_settings(project.tree)
    except ValueError as problem:
        if not any("pre-push" in text_of(file) for file in files):
            return None
        flaw: str | None = f"lefthook has a pre-push hook here, which could not be checked: {problem}"
    else:
        if "pre-push" not in settings:
            return None
        flaw = lefthook_flaw(settings, project.tree, project.place)
    hook = hooks / "pre-push"
    is_active = "call_lefthook" in text_of(hook) and os.access(hook, os.X_OK)
    return Manager("lefthook", "lefthook install", is_active, flaw)


def _lefthook_settings(tree: Path) -> Mapping[str, Any]:
    """As lefthook joins them from all their files. Raises ValueError."""
    import yaml

    program = shutil.which("lefthook") or shutil.which(tree / "node_modules/.bin/lefthook")
    if program is None:
        raise ValueError("lefthook is not on PATH. Its hook lets a push through if it cannot find it either.")
    done = subprocess.run([program, "dump"], cwd=tree, stdin=subprocess.DEVNULL, capture_output=True)
    try:
        settings = None if done.returncode else yaml.safe_load(done.stdout)
    except yaml.YAMLError:
        settings = None
    if not isinstance(settings, dict):
        raise ValueError(f"`lefthook dump` says: {plain(os.fsdecode(done.stderr + done.stdout), 200)}")
    return settings


def lefthook_flaw(settings: Mapping[str, Any], tree: Path, place: str) -> str | None:
    hook = settings["pre-push"] or {}
    folders = (settings.get("source_dir", ".lefthook"), settings.get("source_dir_local", ".lefthook-local"))
    jobs = list(_jobs(hook))
    for job in jobs:
        scripts = [tree / folder / "pre-push" / job.get("script", "") for folder in folders]
        if any(hearing.judges(text_of(script), place) for script in scripts):
            return _flaw_of_script(job, jobs, hook)
    cause = (
        "lefthook moves any other pre-push hook aside whenever its settings change, and does not run gate."
    )
    if any(hearing.calls_gate(job.get("run", "")) for job in jobs):
        cause = "lefthook skips gate's `run` entry unless the checked-out branch has changed files to push."
    return (
        f"{cause} Have this in its settings:\n{_LEFTHOOK_ENTRY}\n"
        f"and this line in an executable {folders[0]}/pre-push/gate.sh:\n  {hearing.call_for(place)}"
    )


def _flaw_of_script(
    job: Mapping[str, Any], jobs: list[Mapping[str, Any]], hook: Mapping[str, Any]
) -> str | None:
    name = job["script"]
    if not job.get("use_stdin"):
        return f"lefthook does not tell {name} which refs are pushed. Give it `use_stdin: true`."
    if hook.get("parallel") and sum(bool(each.get("use_stdin")) for each in jobs) > 1:
        return f"another job of lefthook may take the list of refs from {name}. Remove `parallel: true`."
    for key in ("skip", "only"):
        if job.get(key) or hook.get(key):
            return f"lefthook does not always run {name}, because of `{key}` in its settings."
    return None


def _jobs(hook: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield from hook.get("commands", {}).values()
    for name, script in hook.get("scripts", {}).items():
        yield {**script, "script": name}
    for job in hook.get("jobs", ()):
        yield from _jobs(job["group"]) if "group" in job else [job]
