"""lefthook and husky, which take Git's hooks over: whether they will run gate, and what to do if not."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hermetic_gate.project.layout import Project
from hermetic_gate.push import hearing, own_hooks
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

Settings = Mapping[str, Any]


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
    script = folder / "pre-push"
    text = text_of(script)
    if own_hooks.names(text, project.place):
        flaw = own_hooks.flaw_of(script, text, project.place, stops_at_failure=True)
    else:
        flaw = (
            "husky has Git pass over all hooks but its own, once it is set up, as by `npm install`. "
            + own_hooks.remedy(script, text, project.place)
        )
    is_active = is_huskys(hooks) and os.access(hooks / "pre-push", os.X_OK)
    if is_active and not flaw:
        flaw = why_husky_is_off(os.environ)
    return Manager("husky", "npx husky", is_active, flaw)


def why_husky_is_off(environ: Mapping[str, str]) -> str | None:
    if environ.get("HUSKY") == "0":
        return "husky runs no hook, because HUSKY=0 is in the environment. To mend that: unset HUSKY"
    start = Path(environ.get("XDG_CONFIG_HOME") or f"{environ.get('HOME', '')}/.config", "husky/init.sh")
    lines = hearing.commands(text_of(start))
    setting = next((line for line in lines if re.search(r"""\bHUSKY=["']?0\b""", line)), None)
    if line := setting or hearing.ending_line(lines):
        return f"`{plain(line)}` turns husky's hooks off. Remove it from {start}"
    return None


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
        flaw = lefthook_flaw(settings, project.tree, project.place, os.environ)
    hook = hooks / "pre-push"
    is_active = "call_lefthook" in text_of(hook) and os.access(hook, os.X_OK)
    if is_active and not flaw and (value := os.environ.get("LEFTHOOK")) in ("0", "false"):
        flaw = f"lefthook runs no hook, because LEFTHOOK={value} is in the environment. To mend that: unset LEFTHOOK"
    return Manager("lefthook", "lefthook install", is_active, flaw)


def _lefthook_settings(tree: Path) -> Settings:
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


class _Job(NamedTuple):
    own: Settings
    holders: tuple[Settings, ...]  # the hook, and each group around the job


def lefthook_flaw(settings: Settings, tree: Path, place: str, environ: Mapping[str, str]) -> str | None:
    hook = settings["pre-push"] or {}
    folders = (settings.get("source_dir", ".lefthook"), settings.get("source_dir_local", ".lefthook-local"))
    jobs = list(_jobs(hook))
    flaws = []
    for job in jobs:
        for folder in folders:
            script = tree / folder / "pre-push" / job.own.get("script", "")
            text = text_of(script)
            if job.own.get("runner"):  # which takes no options from the first line
                text = text.replace("#!", "#", 1)
            if own_hooks.names(text, place):
                flaws.append(own_hooks.flaw_of(script, text, place) or _flaw_of_job(job, jobs, environ))
    if flaws:
        return flaws[0] if all(flaws) else None
    cause = (
        "lefthook moves any other pre-push hook aside whenever its settings change, and does not run gate."
    )
    if any(hearing.calls_gate(job.own.get("run", "")) for job in jobs):
        cause = "lefthook skips gate's `run` entry unless the checked-out branch has changed files to push."
    return (
        f"{cause} Have this in its settings:\n{_LEFTHOOK_ENTRY}\n"
        f"and this line in an executable {folders[0]}/pre-push/gate.sh:\n  {hearing.call_for(place)}"
    )


def _flaw_of_job(job: _Job, jobs: list[_Job], environ: Mapping[str, str]) -> str | None:
    name, levels = job.own["script"], (job.own, *job.holders)
    if not job.own.get("use_stdin"):
        return f"lefthook does not tell {name} which refs are pushed. Give it `use_stdin: true`."
    readers = [each for each in jobs if each.own.get("use_stdin")]
    for holder in job.holders:
        if holder.get("parallel") and sum(holder in each.holders for each in readers) > 1:
            return f"another job of lefthook may take the list of refs from {name}. Remove `parallel: true`."
    for key in ("skip", "only"):
        if any(level.get(key) for level in levels):
            return f"lefthook does not always run {name}, because of `{key}` in its settings."
    labels = [job.own.get("name", name)]
    for level in levels:
        labels += [level.get("name"), *level.get("tags", ())]
    exclusions = {
        "`exclude_tags` in its settings": job.holders[0].get("exclude_tags", ()),
        "LEFTHOOK_EXCLUDE": environ.get("LEFTHOOK_EXCLUDE", "").split(","),
    }
    for source, excluded in exclusions.items():
        if label := next((each for each in labels if each in excluded), None):
            return f"lefthook does not run {name}, because {source} has `{plain(label)}`. Take that out."
    return None


def _jobs(holder: Settings, around: tuple[Settings, ...] = ()) -> Iterator[_Job]:
    holders = (*around, holder)
    for command in holder.get("commands", {}).values():
        yield _Job(command, holders)
    for name, script in holder.get("scripts", {}).items():
        yield _Job({**script, "script": name}, holders)
    for job in holder.get("jobs", ()):
        if "group" in job:
            yield from _jobs({**job, **job["group"]}, holders)
        else:
            yield _Job(job, holders)
