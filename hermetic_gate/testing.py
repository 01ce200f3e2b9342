"""gate's helpers as plain, typed functions, and the types of its fixtures. They need no gate to run."""

from hermetic_gate.plugin.helpers.children import Child, Spawner, spawn
from hermetic_gate.plugin.helpers.homes import Home, scratch_home
from hermetic_gate.plugin.helpers.repositories import GitError, Repository, make_repository

__all__ = ["Child", "GitError", "Home", "Repository", "Spawner", "make_repository", "scratch_home", "spawn"]
