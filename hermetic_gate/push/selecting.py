"""Of what the runners say chose their tests, find what is the caller's and not the tree's."""

import re
from collections.abc import Iterable

from hermetic_gate.jail.environment import build_environment
from hermetic_gate.job import Job
from hermetic_gate.model.events import Provenance
from hermetic_gate.model.steering import sift
from hermetic_gate.project.git import GitFailed, git
from hermetic_gate.push import rules

# These need something that an earlier run has left, and a commit's copy starts without.
_ONLY_IN_A_WORK_TREE = ("cache", "plugin")


def steering_words(job: Job) -> list[rules.Steered]:
    """Those of a personal file were sifted as it was read."""
    variables = _callers_variables(job)
    sifted = sift({name: variables[name] for name in variables.keys() - job.personal.variables})
    return [rules.Steered(name, dropped) for name, (_, dropped) in sorted(sifted.items()) if dropped]


def outside_selectors(job: Job, told: Iterable[Provenance]) -> list[rules.Narrowed]:
    found = []
    for narrowed in rules.narrowings(told):
        if narrowed.kind == "variable":
            if narrowed.name in _callers_variables(job) and _is_read(job, narrowed.name):
                found.append(narrowed)
        elif not (job.checkout and narrowed.kind in _ONLY_IN_A_WORK_TREE):
            found.append(narrowed)
    return found


def _callers_variables(job: Job) -> dict[str, str]:
    """Those that reach the command, and are not the tree's."""
    puts_back = any(each.kind == "env" and each.puts_back for each in job.settings.conditions)
    given = job.environ if puts_back else build_environment(job.environ, job.settings, job.project.root, {})
    of_settings = dict(job.settings.env)
    inherited = {
        name: value
        for name, value in job.environ.items()
        if given.get(name) == value and name not in of_settings
    }
    return inherited | {name: value for name, value in of_settings.items() if name in job.personal.variables}


def _is_read(job: Job, variable: str) -> bool:
    """A variable that neither the command nor any file of the tree names has its value by chance."""
    if re.search(rf"\b{re.escape(variable)}\b", " ".join(job.settings.command)):
        return True
    commit = job.checkout.commit if job.checkout else "HEAD"
    try:
        git(job.project.tree, "grep", "--quiet", "-I", "--word-regexp", "-F", "-e", variable, commit, "--")
    except GitFailed as failure:
        return failure.status != 1
    return True
