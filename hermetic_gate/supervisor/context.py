"""What the rounds of a run share."""

from hermetic_gate.jail.view import Bind, Checkout, Overlay
from hermetic_gate.project.layout import Project


def _moved(project: Project, checkout: Checkout) -> Project:
    """With no mounts, the command runs in the copy itself, where links stand for the large ignored files."""
    for mount in checkout.mounts:
        if isinstance(mount, Overlay) or (isinstance(mount, Bind) and not mount.source):
            link = checkout.folder / mount.target.relative_to(project.tree)
            (link.rmdir if link.is_dir() and not link.is_symlink() else link.unlink)()
            link.symlink_to(mount.target)
    cwd, root, tree = (
        checkout.folder / path.relative_to(project.tree) for path in (project.cwd, project.root, project.tree)
    )
    return Project(cwd, root, tree, project.git_paths)
