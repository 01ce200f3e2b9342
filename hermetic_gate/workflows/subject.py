"""What a run is of: the work tree or a commit, with its settings and its register."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.job import Job
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.settings import Settings
from hermetic_gate.project.layers import load_layers
from hermetic_gate.project.layout import Project, other_work_trees
from hermetic_gate.project.machine import machine_class
from hermetic_gate.push.inquiry import SETTINGS_FILES
from hermetic_gate.push.repository import resolve
from hermetic_gate.register import store
from hermetic_gate.register.entries import QUARANTINED, Entry

Adjust = Callable[[Settings], Settings]


class Subject(NamedTuple):
    job: Job
    configured: Settings  # before the flags
    register: Sequence[Entry]
    carried: Sequence[str] = ()  # the ignored paths that a commit's copy was given
    borrowed: Sequence[str] = ()  # the settings files among them

    @property
    def register_file(self) -> store.RegisterFile:
        return store.RegisterFile(self.job.project.root, self.job.settings.register)

    @property
    def writes_register(self) -> bool:
        return not self.job.checkout and not self.job.settings.shard


def job_for(project: Project, settings: Settings, register: Sequence[Entry] = ()) -> Job:
    machine = machine_class(settings.machine_class)
    holding = (entry for entry in register if entry.disposition == QUARANTINED and entry.holds_on(machine))
    return Job(project, settings, dict(os.environ), [entry.verification for entry in holding])


@contextlib.contextmanager
def open_subject(
    project: Project, revision: str | None, onto: str | None, adjust: Adjust
) -> Iterator[Subject]:
    """`adjust` lays the flags over the settings. For a commit, those and the register are the commit's."""
    if revision is None and onto is None:
        subject = _read(project, project.root, adjust)
        yield subject._replace(job=subject.job._replace(other_trees=other_work_trees(project.tree)))
        return
    from hermetic_gate.push.checkout import Copy, merged  # late: a plain run starts sooner without it

    commit = tested = resolve(project, "HEAD" if revision is None else revision)
    merge_of = None
    if onto is not None:
        base = resolve(project, onto)
        tested, merge_of = merged(project, commit, base), (commit.id, commit.tree, base.id)
    with contextlib.ExitStack() as stack:
        copy = Copy(project, tested, stack)
        borrowed = copy.borrow(SETTINGS_FILES)
        where = f" in the settings of {tested.id[:12]} (`gate init` writes them; commit them)"
        try:
            job, configured, register, *_ = _read(project, copy.root, adjust, where)
        except UsageError as error:
            raise UsageError(str(error).replace(f"{copy.folder}/", f"{tested.id[:12]}:")) from None
        checkout = copy.finish(job.settings, job.project.cwd)._replace(merge_of=merge_of)
        job = job._replace(checkout=checkout, other_trees=checkout.other_trees)
        yield Subject(
            job, configured, register, [path for path in copy.carried if path not in borrowed], borrowed
        )


def _read(project: Project, folder: Path, adjust: Adjust, where: str = "") -> Subject:
    layers = load_layers(project, folder)
    configured, settings = layers.configured, adjust(layers.settings)
    register = store.load_register(store.RegisterFile(folder, settings.register))
    if not settings.command:
        raise UsageError(
            f"nothing to run: give a command, as in `gate run -- pytest`, or set `command`{where}"
        )
    if settings.command is layers.settings.command:  # it means the same from any folder
        project = project._replace(cwd=project.root)
    return Subject(job_for(project, settings, register), configured, register)
