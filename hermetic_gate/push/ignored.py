"""The paths that Git ignores: which there are, of what kind, and which the `ignored` setting lists."""

import enum
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.project.git import git_paths
from hermetic_gate.project.layout import Project, common_git_dir
from hermetic_gate.project.personal import LOCAL_FILES

# Each can decide what pytest collects, wherever it lies.
PYTEST_SETTINGS = (
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
)

# What tools and editors keep for themselves. A test is no different without it.
_CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".benchmarks"}
    | {".gate", ".coverage", ".eslintcache", ".gradle", ".gitignore", "CACHEDIR.TAG"}
    | {".idea", ".vscode", ".DS_Store", *LOCAL_FILES}
)
_CACHE_ENDINGS = (".swp", "~")
_ENVIRONMENTS = frozenset({"node_modules", ".tox", ".nox", ".pixi", ".direnv", ".yarn", "__pypackages__"})
_ENVIRONMENT_ENDINGS = (".egg-info", ".dist-info", ".eggs")


class Listed(enum.IntEnum):
    NO = 0
    IN_PART = 1  # something in the folder may be
    WHOLE = 2


class Listing(NamedTuple):
    """The `ignored` setting, as patterns from the top of the work tree. None lists everything."""

    patterns: Sequence[Sequence[str]] | None

    @classmethod
    def of(cls, project: Project, ignored: Sequence[str] | None) -> "Listing":
        if ignored is None:
            return cls(None)
        return cls([os.path.relpath(project.root / each, project.tree).split("/") for each in ignored])

    def lists(self, path: str) -> Listed:
        if self.patterns is None:
            return Listed.WHOLE
        return max((_match(pattern, path.split("/")) for pattern in self.patterns), default=Listed.NO)

    def names(self, path: str) -> bool:
        """Whether the setting itself asks for the path."""
        return self.patterns is not None and self.lists(path) is Listed.WHOLE


def _match(pattern: Sequence[str], names: Sequence[str]) -> Listed:
    if all(part in ("**", ".") for part in pattern):
        return Listed.WHOLE
    if not names:
        return Listed.IN_PART
    if pattern[0] == "**":
        return max(_match(pattern[1:], names), _match(pattern, names[1:]))
    return _match(pattern[1:], names[1:]) if fnmatchcase(names[0], pattern[0]) else Listed.NO


def ignored_in(tree: Path, rules: str = "--exclude-standard") -> list[str]:
    """A folder that a rule names stands for all that is in it."""
    if common_git_dir(tree) is None:
        return []
    listed = git_paths(tree, "ls-files", "-z", "--others", "--ignored", rules, "--directory")
    paths = sorted(path.rstrip("/") for path in listed)
    parents = {os.path.dirname(path) for path in paths}  # listed only because all that is in them is
    return [path for path in paths if path not in parents]


def is_cache(path: str) -> bool:
    return not _CACHES.isdisjoint(path.split("/")) or path.endswith(_CACHE_ENDINGS)


def is_in_python_environment(tree: Path, path: str) -> bool:
    while path:
        if os.path.exists(f"{tree}/{path}/pyvenv.cfg") or os.path.exists(f"{tree}/{path}/conda-meta"):
            return True
        path = os.path.dirname(path)
    return False


def is_tools_own(tree: Path, path: str) -> bool:
    """Whether the path is part of an environment or a cache."""
    if is_cache(path):
        return True
    if any(name in _ENVIRONMENTS or name.endswith(_ENVIRONMENT_ENDINGS) for name in path.split("/")):
        return True
    return os.path.exists(f"{tree}/{path}/CACHEDIR.TAG") or is_in_python_environment(tree, path)


def may_be_built(tree: Path, path: str) -> bool:
    """Whether it may be the output of a build. Cargo marks its folder as a cache."""
    if is_cache(path) or is_in_python_environment(tree, path):
        return False
    return os.path.exists(f"{tree}/{path}/CACHEDIR.TAG") or not is_tools_own(tree, path)
