"""What a run is of: the work tree or a commit, with its settings and its register."""

import contextlib
import os
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hermetic_gate.job import Job
from hermetic_gate.model.errors import Refusal, UsageError
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.steering import sift
from hermetic_gate.project.arguments import extended
from hermetic_gate.project.environments import has_own, hooks_path
from hermetic_gate.project.git import GitFailed, git
from hermetic_gate.project.layers import NeededPath, Personal, load_layers
from hermetic_gate.project.layout import LOCAL_SETTINGS, Project, other_work_trees
from hermetic_gate.project.machine import machine_class
from hermetic_gate.project.personal import keep_out_of_git
from hermetic_gate.project.settings_file import OWN_FILE, PYPROJECT, has_settings, project_table
from hermetic_gate.push.repository import resolve
from hermetic_gate.register.entries import QUARANTINED, Entry
from hermetic_gate.register.store import RegisterFile, load_register

if TYPE_CHECKING:
    from hermetic_gate.push.checkout import Copy


class Request(NamedTuple):
    revision: str | None = None
    onto: str | None = None
    words: Sequence[str] = ()  # a command, or arguments for the configured pytest
    adjust: Callable[[Settings], Settings] = lambda settings: settings  # lays the flags over the settings
    as_hook: bool = False
    without: Collection[str] = ()  # variables that the hook has found to choose tests


class Subject(NamedTuple):
    job: Job
    configured: Settings  # those that a proof is of
    register: Sequence[Entry] = ()
    needed: Sequence[NeededPath] = ()
    carried: Sequence[str] = ()  # the ignored paths that a commit's copy was given
    borrowed: Sequence[str] = ()  # the settings files among them
    has_ignored_register: bool = False  # the work tree has, and the hook goes without
    extends: tuple[str, ...] = ()  # the command to which the job's adds arguments

    @property
    def register_file(self) -> RegisterFile:
        return RegisterFile(self.job.project.root, self.job.settings.register)

    @property
    def writes_register(self) -> bool:
        return not self.job.checkout and not self.job.settings.shard


def job_for(project: Project, settings: Settings, register: Sequence[Entry] = ()) -> Job:
    return Job(project, settings, dict(os.environ), _quarantined(settings, register))


@contextlib.contextmanager
def open_subject(project: Project, request: Request) -> Iterator[Subject]:
    """For a commit, the project's settings and its register are the commit's."""
    if request.revision is None and request.onto is None:
        subject = _with_register(_read(project, project.root, request), project.root)
        _check_paths(subject.needed, None)
        yield subject._replace(job=subject.job._replace(other_trees=other_work_trees(project.tree)))
        return
    from hermetic_gate.push.checkout import Copy, merged  # late: a plain run starts sooner without it

    commit = tested = resolve(project, "HEAD" if request.revision is None else request.revision)
    merge_of = None
    if request.onto is not None:
        base = resolve(project, request.onto)
        tested, merge_of = merged(project, commit, base), (commit.id, commit.tree, base.id)
    with contextlib.ExitStack() as stack:
        copy = Copy(project, tested, stack)
        try:
            is_shared = has_settings(copy.root)
            borrowed = [] if request.as_hook and is_shared else copy.borrow([OWN_FILE, PYPROJECT])
            if request.as_hook and not is_shared and (table := project_table(copy.root)):
                raise _not_committed(project.root / table.file.name)
            where = f" in the settings of {tested.id[:12]} (`gate init` writes them; commit them)"
            subject = _read(project, copy.root, request, where, copy.folder)
            settings = subject.job.settings
            has_ignored_register = False
            if request.as_hook and is_shared:  # an entry that no teammate has excuses nothing
                has_ignored_register = copy.is_only_ignored(settings.register)
            elif not os.path.isabs(settings.register):
                borrowed += copy.borrow([settings.register])
            subject = _with_register(subject, copy.root)
            checkout = copy.finish(settings, subject.job.project.cwd)._replace(merge_of=merge_of)
            _check_paths(subject.needed, copy)
        except UsageError as error:
            raise UsageError(str(error).replace(f"{copy.folder}/", f"{tested.id[:12]}:")) from None
        yield subject._replace(
            job=subject.job._replace(checkout=checkout, other_trees=checkout.other_trees),
            carried=[path for path in copy.carried if path not in borrowed],
            borrowed=borrowed,
            has_ignored_register=has_ignored_register,
        )


def _not_committed(file: Path) -> UsageError:
    return UsageError(
        f"Git ignores {file.name}, so its settings are not the project's. If they are your own, "
        f"they go in {LOCAL_SETTINGS}. To share them, commit the file:\n"
        f"  git add --force {shlex.quote(str(file))}"
    )


def _read(
    project: Project, folder: Path, request: Request, where: str = "", copy: Path | None = None
) -> Subject:
    layers = load_layers(project, project_table(folder), request.without, copy)
    _keep_personal(project, layers.personal, layers.settings)
    of_the_files = layers.configured if request.as_hook else layers.settings
    settings = request.adjust(of_the_files)
    command = extended(project, settings.command, request.words) if request.words else settings.command
    extends = settings.command if command else ()
    if command is not None:  # the configured one means the same from any folder
        project = project._replace(cwd=project.root)
    settings = settings._replace(command=command or tuple(request.words))
    if not settings.command:
        raise UsageError(
            f"nothing to run: give a command, as in `gate run -- pytest`, or set `command`{where}"
        )
    job = job_for(project, settings)._replace(personal=layers.personal, usual_limit=of_the_files.test_timeout)
    if request.as_hook:
        job = job._replace(environ=_as_the_hook_has_them(job, request.without))
    elif command and has_own(project.root, command[0]):
        job = job._replace(environ=_with_own_environment(job, job.environ))
    return Subject(job, layers.configured, needed=layers.needed, extends=extends)


def _with_register(subject: Subject, folder: Path) -> Subject:
    settings = subject.job.settings
    register = load_register(RegisterFile(folder, settings.register))
    return subject._replace(
        job=subject.job._replace(quarantined=_quarantined(settings, register)), register=register
    )


def _quarantined(settings: Settings, register: Sequence[Entry]) -> list[str]:
    machine = machine_class(settings.machine_class)
    holding = (entry for entry in register if entry.disposition == QUARANTINED and entry.holds_on(machine))
    return [entry.verification for entry in holding]


def _as_the_hook_has_them(job: Job, without: Collection[str]) -> dict[str, str]:
    environ = {name: value for name, value in job.environ.items() if name not in without}
    for name, (kept, _) in sift(environ).items():
        del environ[name]
        if kept:
            environ[name] = kept
    return _with_own_environment(job, environ)


def _with_own_environment(job: Job, environ: Mapping[str, str]) -> dict[str, str]:
    folders = hooks_path(job.project.root, job.settings.command[0], environ)
    return {**environ, "PATH": os.pathsep.join(folders)}


def _keep_personal(project: Project, personal: Personal, settings: Settings) -> None:
    """In a commit, the local file would make one person's choices everybody's."""
    for file in personal.files:
        if file.is_local and project.git_paths:
            with contextlib.suppress(OSError, GitFailed, Refusal):
                is_own_register = os.path.isabs(settings.register)
                keep_out_of_git(project, Path(settings.register) if is_own_register else None)
                if git(project.root, "ls-files", "--", LOCAL_SETTINGS):
                    raise UsageError(
                        f"{file.path} is personal, but Git tracks it. To keep the file and stop that:\n"
                        f"  git rm --quiet --cached {os.path.relpath(project.root / LOCAL_SETTINGS)}"
                    )


def _check_paths(needed: Sequence[NeededPath], copy: "Copy | None") -> None:
    for path, where in needed:
        if copy and copy.lacks(Path(path)):
            cause = "is not in the commit; commit it, or list it in the `ignored` setting"
            raise UsageError(f"{where}: {path} {cause if os.path.exists(path) else 'does not exist'}")
        if not os.path.exists(path) and not (copy and copy.has(Path(path))):
            raise UsageError(f"{where}: {path} does not exist")
