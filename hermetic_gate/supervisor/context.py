"""Where a commit runs when nothing can be mounted."""

from hermetic_gate.jail.view import Checkout
from hermetic_gate.project.layout import Project


def _moved(project: Project, checkout: Checkout) -> Project:
    """With no mounts, the command runs in the copy itself."""
    cwd, root, tree = (
        checkout.folder / path.relative_to(project.tree) for path in (project.cwd, project.root, project.tree)
    )
    return Project(cwd, root, tree, project.git_paths)
