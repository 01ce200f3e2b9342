"""Of what the runners say chose their tests, find what is the caller's and not the tree's."""

import os
import re
from collections.abc import Iterable

from hermetic_gate.jail.environment import build_environment
from hermetic_gate.model.events import Provenance
from hermetic_gate.push import rules
from hermetic_gate.push.repository import GitFailed, git
from hermetic_gate.push.steering import sift
from hermetic_gate.supervisor.request import Request

# These need something that an earlier run has left, and a commit's copy starts without.
_ONLY_IN_A_WORK_TREE = ("cache", "plugin")


def steering_words(request: Request) -> list[rules.Steered]:
    sifted = sift(_callers_variables(request))
    return [rules.Steered(name, dropped) for name, (_, dropped) in sifted.items() if dropped]


def outside_selectors(request: Request, told: Iterable[Provenance]) -> list[rules.Narrowed]:
    found = []
    for narrowed in rules.narrowings(told):
        if narrowed.kind == "variable":
            if narrowed.name in _callers_variables(request) and _is_read(request, narrowed.name):
                found.append(narrowed)
        elif not (request.checkout and narrowed.kind in _ONLY_IN_A_WORK_TREE):
            found.append(narrowed)
    return found


def _callers_variables(request: Request) -> dict[str, str]:
    """Those that reach the command."""
    given = build_environment(os.environ, request.settings, request.project.root, {})
    of_the_tree = dict(request.settings.env)
    return {
        name: value
        for name, value in os.environ.items()
        if given.get(name) == value and name not in of_the_tree
    }


def _is_read(request: Request, variable: str) -> bool:
    """A variable that neither the command nor any file of the tree names has its value by chance."""
    if re.search(rf"\b{re.escape(variable)}\b", " ".join(request.settings.command)):
        return True
    commit = request.checkout.commit if request.checkout else "HEAD"
    try:
        git(
            request.project.tree, "grep", "--quiet", "-I", "--word-regexp", "-F", "-e", variable, commit, "--"
        )
    except GitFailed as failure:
        return failure.status != 1
    return True
