"""The docs' snippets for pre-commit, lefthook and husky, run by those tools, and what `gate doctor` says of them."""

import re
import textwrap

import pytest
import yaml
from harness import REPOSITORY, as_user, need
from harness.manual import snippets
from push.clones import Clone, judged
from push.git_tools import use_git_tools

from hermetic_gate.push.managers import lefthook_flaw, why_husky_is_off
from hermetic_gate.push.pre_commit import calls_gate_at_a_push

CALL = 'gate hook pre-push "$@"\n'


def diagnosis(project, **env):
    found = re.search(
        r"(?m)^(\w+) +pre-push hook: (.*\n)((?: .*\n)*)", project.gate("doctor", env=env).stdout
    )
    return f"{found[1]}: {found[2]}{textwrap.dedent(found[3])}"


def assert_every_ref_is_judged(clone):
    clone.commit({})
    assert judged(clone.push("-u", "main")) == ["good"]
    clone.sh("git checkout -qb bad; echo bad >state; git commit -qam Bad; git tag v1; git checkout -q main")
    for refs in (["bad"], ["v1"], ["main:new", "bad"]):
        assert judged(clone.push(*refs)) == ["bad"]
    clone.sh("git rm -q state; git commit -qm Delete")
    deletion = clone.push()
    assert "blocked by refs/heads/main" in deletion.stdout + deletion.stderr
    assert (clone.pushed(), clone.sh("git rev-list --count origin/main..; git status -s")) == (["main"], "1")


@as_user
def test_lefthook(clone, project):
    use_git_tools(project)
    settings, commands = snippets("lefthook")
    project.write("lefthook.yml", "pre-push: {commands: {lint: {run: 'true'}}}")
    assert settings in project.gate("hook", "install").stderr
    clone.sh("lefthook install")
    assert diagnosis(project).startswith("limited: lefthook moves any other pre-push hook aside")
    project.write("lefthook.yml", "pre-push: {commands: {gate: {run: gate hook pre-push, use_stdin: true}}}")
    assert diagnosis(project).startswith("limited: lefthook skips gate's `run` entry")

    project.write("lefthook.yml", settings)
    clone.sh(commands)
    assert diagnosis(project) == "ok: lefthook runs gate\n"
    assert "lefthook runs gate already" in project.gate("hook", "install").stderr
    assert diagnosis(project, LEFTHOOK="0").endswith("unset LEFTHOOK\n")
    assert_every_ref_is_judged(clone)


@as_user
def test_husky(clone, project):
    use_git_tools(project)
    (line,) = snippets("husky")
    project.write(".husky/pre-commit", "true")
    assert f"{project.root}/.husky/pre-push:\n  {line}" in project.gate("hook", "install").stderr
    clone.sh("husky")
    assert diagnosis(project).startswith("limited: husky has Git pass over all hooks but its own")
    refused = project.gate("hook", "install")
    assert (refused.status, f"{project.root}/.husky/pre-push:" in refused.stderr) == (2, True)

    project.write(".husky/pre-push", line)
    clone.sh("husky")
    assert diagnosis(project) == "ok: husky runs gate\n"
    assert_every_ref_is_judged(clone)

    off = project.gate("hook", "install", env={"HUSKY": "0"})
    assert (off.status, off.stderr.endswith("unset HUSKY\n")) == (2, True)

    (sharing,) = snippets("Calling gate from your own script")
    project.write(".husky/pre-push", f'{line}git lfs pre-push "$@"\n')
    assert diagnosis(project).endswith(sharing)
    assert project.gate("hook", "install").stderr.endswith(sharing)
    project.write(".husky/pre-push", line)

    clone.sh("rm -r .husky/_")  # as in a new work tree
    assert diagnosis(project).endswith("To mend that: npx husky\n")
    refused = project.gate("hook", "install")
    assert (refused.status, refused.stderr.endswith("  npx husky\n")) == (2, True)


@as_user
def test_pre_commit(project):
    need("pre-commit")
    clone, source = Clone(project, linked=True), project.outside / "gate"
    project.write(source / ".pre-commit-hooks.yaml", (REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    revision = clone.sh("git init -q; git add -A; git commit -qm Hooks; git rev-parse HEAD", cwd=source)
    settings, command = snippets("pre-commit")
    settings = settings.replace("../hermetic-gate", str(source)).replace("COMMIT", f"'{revision}'")
    clone.commit({".pre-commit-config.yaml": settings})
    clone.sh(
        """
        git checkout -qb old; echo bad old >state; git commit -qam Old; git push -q origin old
        git checkout -qb broken; echo bad >state; git commit -qam Bad
        git checkout -q main; echo good too >state; git commit -qam Good
        """
    )
    clone.sh(command)
    blocked, passed, unseen = clone.push("broken"), clone.push("main"), clone.push("old:again")
    assert (blocked.status, judged(blocked)) == (1, ["bad"])
    assert (passed.status, judged(passed)) == (0, ["good too"])
    assert (judged(unseen), clone.pushed()) == ([], ["again", "main", "old"])
    assert diagnosis(project).startswith("limited: pre-commit has gate judge at most one ref")

    clone.sh(f"gate hook install; {command}")
    assert diagnosis(project) == "ok: Git runs gate\n"
    assert judged(clone.push("old:once-more")) == ["bad old"]
    clone.sh("gate hook install")
    assert judged(clone.push("old:yet-again")) == ["bad old"]
    assert clone.push("main").stderr == "Everything up-to-date\n"
    clone.sh("pre-commit install --overwrite")
    assert diagnosis(project).startswith("limited: ")

    clone.sh(f"gate hook install; {command.strip()}; gate hook uninstall")
    assert [hook.name for hook in clone.hook.parent.glob("pre-push*") if hook.suffix != ".sample"] == [
        "pre-push"
    ]


@pytest.mark.parametrize(
    ("hook", "flaw"),
    [
        ("jobs: [{group: {jobs: [{script: gate.sh, use_stdin: true}]}}]", None),
        ("scripts: {gate.sh: {runner: sh}}", "Give it `use_stdin: true`"),
        ("scripts: {gate.sh: {use_stdin: true, skip: true}}", "because of `skip`"),
        ("scripts: {other.sh: {use_stdin: true}}", "does not run gate"),
        ("jobs: [{run: gate hook pre-push, use_stdin: true}]", "skips gate's `run` entry"),
        ("{parallel: true, jobs: [{script: gate.sh, use_stdin: true}, {use_stdin: true}]}", "`parallel"),
        ("jobs: [{group: {parallel: true, jobs: [GATE, {use_stdin: true}]}}]", "`parallel"),
        ("jobs: [{use_stdin: true}, {group: {parallel: true, jobs: [GATE, {run: lint}]}}]", None),
        ("jobs: [{skip: [{ref: main}], group: {jobs: [GATE]}}]", "because of `skip`"),
        ("jobs: [{only: [{ref: main}], group: {jobs: [{group: {jobs: [GATE]}}]}}]", "because of `only`"),
        ("jobs: [{skip: true, group: {jobs: [GATE]}}, GATE]", None),
        ("{exclude_tags: [gate.sh], jobs: [GATE]}", "`exclude_tags` in its settings has `gate.sh`"),
        ("{exclude_tags: [test], scripts: {gate.sh: {use_stdin: true, tags: [test]}}}", "has `test`"),
        ("{exclude_tags: [all], jobs: [{name: all, group: {jobs: [GATE]}}]}", "has `all`"),
        ("{exclude_tags: [lint], jobs: [{name: lint}, GATE]}", None),
        ("jobs: [{tags: [slow], group: {jobs: [GATE]}}]", "LEFTHOOK_EXCLUDE has `slow`"),
        ("scripts: {piped.sh: {use_stdin: true}}", "cannot tell"),
        ("scripts: {strict.sh: {use_stdin: true}}", None),
        ("scripts: {strict.sh: {use_stdin: true, runner: sh}}", "cannot tell"),
    ],
)
def test_which_settings_of_lefthook_reach_gate(tmp_path, hook, flaw):
    (tmp_path / "hooks/pre-push").mkdir(parents=True)
    (tmp_path / "hooks/pre-push/gate.sh").write_text(CALL)
    (tmp_path / "hooks/pre-push/piped.sh").write_text(f"{CALL.strip()} | tee log")
    (tmp_path / "hooks/pre-push/strict.sh").write_text(f"#!/bin/sh -e\n{CALL}make lint")
    hook = yaml.safe_load(hook.replace("GATE", "{script: gate.sh, use_stdin: true}"))
    found = lefthook_flaw(
        {"source_dir": "hooks", "pre-push": hook}, tmp_path, ".", {"LEFTHOOK_EXCLUDE": "a,slow"}
    )
    assert flaw in found if flaw else found is None


@pytest.mark.parametrize(
    ("text", "is_off"),
    [("export HUSKY=0", True), ("HUSKY='0'", True), ("exit 0", True), ("# HUSKY=0\nexport HUSKY=2", False)],
)
def test_huskys_first_file_may_turn_it_off(tmp_path, text, is_off):
    (tmp_path / ".config/husky").mkdir(parents=True)
    (tmp_path / ".config/husky/init.sh").write_text(text)
    assert bool(why_husky_is_off({"HOME": str(tmp_path)})) == is_off
    assert bool(why_husky_is_off({"XDG_CONFIG_HOME": str(tmp_path / ".config")})) == is_off


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ("repos: [{repo: a, hooks: [{id: gate}]}]\ndefault_stages: [pre-commit]", True),
        ("repos: [{repo: a, hooks: [{id: gate, stages: [manual, push]}]}]", True),
        ("repos: [{repo: a, hooks: [{id: gate, stages: [manual]}]}]", False),
        ("repos: [{repo: a, hooks: [{id: gate, stages: [pre-commit]}]}]", False),
        ("repos: [{repo: a, hooks: [{id: lint}]}]\n#  - id: gate", False),
        ("repos: [{repo: local, hooks: [{id: a, entry: gate hook pre-push}]}]", True),
        (
            "repos: [{repo: local, hooks: [{id: a, entry: gate hook pre-push}]}]\ndefault_stages: [manual]",
            False,
        ),
        ("repos: [{repo: local, hooks: [{id: skipped, entry: gate hook pre-push}]}]", False),
        ("repos: [{repo: local, hooks: [{id: gate, entry: lint}]}]", False),
        ("repos: [gate]", False),
        ("repos: [", False),
        ("", False),
    ],
)
def test_which_settings_of_pre_commit_reach_gate(settings, calls):
    assert calls_gate_at_a_push(settings, {"SKIP": "other, skipped"}) == calls
