"""What `gate doctor` says of the tools around a push."""

import os

from hermetic_gate.model.errors import Refusal, UsageError
from hermetic_gate.project.layout import Project, common_git_dir
from hermetic_gate.push import filters, hook_files, installed, pre_commit
from hermetic_gate.push.managers import text_of
from hermetic_gate.workflows.doctor import Check


def examine_tools(project: Project) -> list[Check]:
    if common_git_dir(project.tree) is None:
        return []
    try:
        return [Check("pre-push hook", *_hook(project), needed=False), *_filters(project)]
    except (UsageError, Refusal) as error:  # Git is missing or refuses, or the hook is damaged
        return [Check("pre-push hook", False, str(error), needed=False)]


def _filters(project: Project) -> list[Check]:
    names, settings = filters.filters_in(project.tree), filters.settings_in_use(project.tree)
    problems = [problem for name in names if (problem := filters.problem_of(name, settings, project.tree))]
    detail = "\n".join(problems) or ", ".join(names)
    return [Check("Git filters", not problems, detail, needed=False)] if names else []


def _hook(project: Project) -> tuple[bool, str]:
    manager = installed.manager(project)
    if manager and manager.flaw:
        return False, manager.flaw
    if manager and manager.is_active:
        return True, f"{manager.name} runs gate"
    if installed.is_installed(project):
        return True, "Git runs gate"
    if manager:
        return False, f"Git does not run {manager.name} in this work tree. To mend that: {manager.start}"
    if flaw := installed.flaw_of_own_hook(project):
        return False, flaw
    cause = "nothing guards a push"
    settings = text_of(project.tree / ".pre-commit-config.yaml")
    if hook_files.is_pre_commits(project) and pre_commit.calls_gate_at_a_push(settings, os.environ):
        cause = "pre-commit has gate judge at most one ref of a push"
    return False, f"{cause}. To mend that: gate hook install"
