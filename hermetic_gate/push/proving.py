"""Run on the work tree or on a commit, and keep a proof and a witness when the run deserves them."""

import contextlib
import datetime
import os
from collections.abc import Callable, Iterator

from hermetic_gate.model import events
from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.verdict import Result
from hermetic_gate.project import provisioning
from hermetic_gate.project.layout import Project
from hermetic_gate.project.settings_file import load_settings
from hermetic_gate.push import proofs
from hermetic_gate.push.repository import git, resolve
from hermetic_gate.push.witnesses import Witness, add_witness
from hermetic_gate.register import store
from hermetic_gate.register.entries import LAPSING
from hermetic_gate.supervisor.request import Request

_NO_BEARING = ("results", "keep_runs", "slow_after")


@contextlib.contextmanager
def request_for(
    project: Project, revision: str | None, onto: str | None, adjust: Callable[[Settings], Settings]
) -> Iterator[Request]:
    """`adjust` lays the flags over the settings. For a commit, those and the register are the commit's."""
    with contextlib.ExitStack() as stack:
        checkout, folder = None, project.root
        if revision or onto:
            from hermetic_gate.push.checkout import merged, written_out

            commit = resolve(project, revision or "HEAD")
            base = resolve(project, onto) if onto else None
            checkout = stack.enter_context(
                written_out(project, merged(project, commit, base) if base else commit)
            )
            checkout = checkout._replace(merge_of=(commit.id, commit.tree, base.id) if base else None)
            folder = checkout.folder / project.root.relative_to(project.tree)
        try:
            configured, register = load_settings(folder, project.root), store.load_register(folder)
        except UsageError as error:
            spelled = (
                str(error).replace(f"{checkout.folder}/", f"{checkout.commit[:12]}:")
                if checkout
                else str(error)
            )
            raise UsageError(spelled) from None
        settings = adjust(configured)
        if not settings.command:
            where = (
                f" in the settings of {checkout.commit[:12]} (`gate init` writes them; commit them)"
                if checkout
                else ""
            )
            raise UsageError(
                f"nothing to run: give a command, as in `gate run -- pytest`, or set `command`{where}"
            )
        if settings.command is configured.command:  # it means the same from any folder
            project = project._replace(cwd=project.root)
        request = Request(project, settings, register, not checkout and not settings.shard, checkout=checkout)
        yield request._replace(conclude=lambda result: _conclude(request, configured, result))


def _conclude(request: Request, configured: Settings, result: Result) -> Iterator[events.Event]:
    project, tree = request.project, result.ledger.tree
    yield from map(events.Notice, provisioning.reminders(project.root, result))
    if (
        not configured.command
        or tree.tree is None
        or result.verdict == "refused"
        or result.ledger.interrupted
    ):
        return
    flaw = _flaw(request, configured, result)
    try:
        if flaw is None:
            _keep(request, result, tree.tree)
    except OSError as error:
        flaw = f"it cannot be stored: {error.strerror}"
    yield events.Proof(flaw or (None if result.verdict == "passed" else f"the run is {result.verdict}"))


def _flaw(request: Request, configured: Settings, result: Result) -> str | None:
    """Why the run does not speak for its tree."""
    project, settings = request.project, request.settings
    differing = [name for name in Settings._fields if getattr(settings, name) != getattr(configured, name)]
    if differing := [name for name in differing if name not in _NO_BEARING]:
        return f"`{differing[0].replace('_', '-')}` is not as configured"
    if project.cwd != project.root:
        return "it ran in a subfolder"
    if proofs.narrows_selection(os.environ.get("PYTEST_ADDOPTS", "")):
        return "PYTEST_ADDOPTS narrows the selection"
    if request.checkout:
        return None
    if result.ledger.tree.dirty:
        what = "the work tree" if result.ledger.tree.code_dirty else store.NAME
        return f"{what} has changes that are not committed"
    if result.ledger.tree_changed or _touched_since(project, result.run.began):
        return "the work tree changed during the run"
    return _hidden_from_git(project)


def _touched_since(project: Project, began: float) -> bool:
    """An edit that was undone again leaves only its time. So does a checkout of another branch and back."""
    for path in git(project.tree, "ls-files", "-z").split("\0")[:-1]:
        with contextlib.suppress(OSError):
            file = os.path.join(project.tree, path)
            if os.lstat(file).st_ctime > began and not os.path.isdir(file):
                return True
    return False


def _hidden_from_git(project: Project) -> str | None:
    if any(row[:1] != "H" for row in git(project.tree, "ls-files", "-z", "-v").split("\0")[:-1]):
        return "some files are outside a sparse checkout, or assumed unchanged"
    names = ("gate.toml", "pyproject.toml", store.NAME)
    ignored = git(project.root, "ls-files", "--others", "--", *names).split()
    return f"{ignored[0]} is not committed" if ignored else None


def _keep(request: Request, result: Result, tree: str) -> None:
    project, run = request.project, result.run
    merge_of = request.checkout.merge_of if request.checkout else None
    witness = Witness("local", result.verdict, run.machine_class, run.time, run=run.id)
    if merge_of:
        add_witness(project, merge_of[1], witness._replace(stage="train", detail=f"onto {merge_of[2][:12]}"))
    add_witness(project, tree, witness)
    if setup := provisioning.current_setup(project.root):
        add_witness(project, tree, Witness("setup", "passed", run.machine_class, setup["time"]))
    if result.verdict != "passed":
        proofs.withdraw_proof(project, tree)
        return
    lapsing = (
        entry
        for entry in request.register
        if entry.disposition in LAPSING and entry.holds_on(run.machine_class)
    )
    lapses = min((entry.recheck or datetime.date.max for entry in lapsing), default=None)
    folders = sorted(result.ledger.site_folders)
    proofs.save_proof(
        project, tree, run.id, request.settings.command, folders, lapses.isoformat() if lapses else None
    )
