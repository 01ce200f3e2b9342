"""A family: the trees that differ only in the register, and in the contents of files that `no-retest` names.

One run can speak for them all, as long as it read none of the files in which they differ.
"""

import hashlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from hermetic_gate.model.settings import Settings
from hermetic_gate.project.git import GitFailed, git, git_paths
from hermetic_gate.project.layout import Project
from hermetic_gate.project.settings_file import OWN_FILE, PYPROJECT
from hermetic_gate.push.ignored import Listing

# gate and Git read these before the watch begins.
_NEVER_LOOSE = (OWN_FILE, PYPROJECT, ".gitattributes", ".gitignore", ".gitmodules")
# With a build from an earlier run at hand, these tools ask only for a file's time, and do not open it.
_BUILD_FILES = (
    "*.rs",
    "*[Mm]akefile",
    "*.mk",
    "*CMakeLists.txt",
    "*.cmake",
    "*meson.build",
    "*.gradle*",
    "*pom.xml",
)


class Family(NamedTuple):
    """Paths are from the top of the work tree."""

    digest: str
    loose: list[str]  # this tree's files that `no-retest` names
    register: str | None  # where the project's is, if a personal one is not used
    has_register: bool


def family_of(project: Project, tree: str, settings: Settings) -> Family:
    listing = Listing.of(project, settings.no_retest)
    register = None
    if not os.path.isabs(settings.register):
        register = os.path.relpath(project.root / settings.register, project.tree)
    digest = hashlib.sha256(os.fsencode(os.path.relpath(project.root, project.tree)))
    loose, has_register = [], False
    for row in git_paths(project.tree, "ls-tree", "-z", "-r", "--full-tree", tree):
        facts, _, path = row.partition("\t")
        is_plain_file = facts.startswith("100")
        has_register |= path == register
        if is_plain_file and path == register:
            continue
        if settings.no_retest and is_plain_file and _is_loose(path, listing):
            loose.append(path)
            facts = facts.partition(" ")[0]
        digest.update(os.fsencode(f"\0{facts}\t{path}"))
    return Family(digest.hexdigest()[:40], loose, register, has_register)


def _is_loose(path: str, listing: Listing) -> bool:
    return os.path.basename(path) not in _NEVER_LOOSE and listing.names(path)


def differing(project: Project, tree: str, other: str) -> list[str]:
    """Raises GitFailed, as for a tree that was collected as garbage."""
    return git_paths(project.tree, "diff-tree", "-z", "-r", "--name-only", "--no-renames", tree, other)


def is_named_by_a_build(project: Project, tree: str, paths: Sequence[str]) -> bool:
    names = "".join(f"{os.path.basename(path)}\n" for path in paths)
    try:
        git(project.tree, "grep", "--quiet", "-I", "-F", "-f", "-", tree, "--", *_BUILD_FILES, input=names)
    except GitFailed as failure:
        return failure.status != 1
    return True
