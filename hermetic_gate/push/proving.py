"""Ask for a run on the work tree or on a commit, in such a way that it can become a proof."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from hermetic_gate.model.errors import UsageError
from hermetic_gate.model.settings import Settings
from hermetic_gate.project.layout import Project, other_work_trees
from hermetic_gate.project.settings_file import load_settings
from hermetic_gate.push.inquiry import SETTINGS_FILES, Inquiry
from hermetic_gate.push.repository import resolve
from hermetic_gate.register import store
from hermetic_gate.supervisor.request import Request


@contextlib.contextmanager
def request_for(
    project: Project, revision: str | None, onto: str | None, adjust: Callable[[Settings], Settings]
) -> Iterator[Request]:
    """`adjust` lays the flags over the settings. For a commit, those and the register are the commit's."""
    with contextlib.ExitStack() as stack:
        if revision is None and onto is None:
            request, configured = _read_request(project, project.root, adjust)
            request = request._replace(other_trees=other_work_trees(project.tree))
            inquiry = Inquiry(request, configured, stack)
            inquiry.begin_in_work_tree()
        else:
            inquiry = _begin_on_commit(project, revision, onto, adjust, stack)
        yield inquiry.request._replace(conclude=inquiry.conclude)


def _read_request(
    project: Project, folder: Path, adjust: Callable[[Settings], Settings], where: str = ""
) -> tuple[Request, Settings]:
    configured, register = load_settings(folder, project.root), store.load_register(folder)
    settings = adjust(configured)
    if not settings.command:
        raise UsageError(
            f"nothing to run: give a command, as in `gate run -- pytest`, or set `command`{where}"
        )
    if settings.command is configured.command:  # it means the same from any folder
        project = project._replace(cwd=project.root)
    return Request(project, settings, register, writes_register=not settings.shard), configured


def _begin_on_commit(
    project: Project,
    revision: str | None,
    onto: str | None,
    adjust: Callable[[Settings], Settings],
    stack: contextlib.ExitStack,
) -> Inquiry:
    from hermetic_gate.push.checkout import Copy, merged

    commit = tested = resolve(project, "HEAD" if revision is None else revision)
    merge_of = None
    if onto is not None:
        base = resolve(project, onto)
        tested, merge_of = merged(project, commit, base), (commit.id, commit.tree, base.id)
    copy = Copy(project, tested, stack)
    borrowed = copy.borrow(SETTINGS_FILES)
    where = f" in the settings of {tested.id[:12]} (`gate init` writes them; commit them)"
    try:
        request, configured = _read_request(project, copy.root, adjust, where)
    except UsageError as error:
        raise UsageError(str(error).replace(f"{copy.folder}/", f"{tested.id[:12]}:")) from None
    checkout = copy.finish(request.settings, request.project.cwd)._replace(merge_of=merge_of)
    request = request._replace(writes_register=False, checkout=checkout, other_trees=checkout.other_trees)
    inquiry = Inquiry(request, configured, stack)
    inquiry.begin_on_commit([path for path in copy.carried if path not in borrowed], borrowed)
    return inquiry
