"""Git in the jail knows nothing of the caller's configuration, and cannot harm their repository."""

import pytest

COMMIT_IN_A_NEW_REPOSITORY = """
    set -e
    cd "$(mktemp -d)"
    git init --quiet
    echo text > notes.log
    git add --all
    git commit --quiet --message=First
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("config", [".gitconfig", ".config/git/config"])
def test_signing_hooks_templates_and_ignores_of_the_real_home_do_not_apply(project, config):
    hook = f"#!/bin/sh\ntouch {project.root}/hook-ran\n"
    project.write(project.home / "hooks/pre-commit", hook, executable=True)
    project.write(project.home / "template/hooks/pre-commit", hook, executable=True)
    project.write(project.home / "ignore", "*.log\n")
    project.write(
        project.home / config,
        f"""
        [commit]
            gpgsign = true
        [core]
            hooksPath = {project.home}/hooks
            excludesFile = {project.home}/ignore
        [init]
            templateDir = {project.home}/template
        """,
    )
    run = project.shell(
        COMMIT_IN_A_NEW_REPOSITORY + "git ls-files", env={"XDG_CONFIG_HOME": project.home / ".config"}
    )
    assert (run.status, run.stdout) == (0, "notes.log\n")
    assert not (project.root / "hook-ran").exists()


def test_a_commit_needs_no_identity_and_a_tests_own_identity_wins(project):
    run = project.shell(
        COMMIT_IN_A_NEW_REPOSITORY
        + """
        git config --global user.name Global
        git commit --quiet --allow-empty --message=Second
        git config user.name Local
        git commit --quiet --allow-empty --message=Third
        git log -2 --format='%an %cn'
        """,
        env={"GIT_AUTHOR_NAME": "Caller", "GIT_COMMITTER_NAME": "Caller"},
    )
    assert (run.status, run.stdout) == (0, "Local Local\nGlobal Global\n")


def test_a_test_may_keep_its_git_configuration_in_a_home_of_its_own(project):
    run = project.shell("""
        export HOME="$(mktemp -d)"
        printf '[user]\\nname = Own\\n' > ~/.gitconfig
        git config user.name
    """)
    assert run.stdout == "Own\n"


def test_git_starts_nothing_in_the_background(project):
    run = project.shell("""
        git config --type=bool maintenance.auto
        git config --type=int gc.auto
        git config --type=bool core.fsmonitor
        wc -c < ~/.gitconfig
    """)
    assert run.stdout.split() == ["false", "0", "false", "0"]


def test_git_dir_of_a_hook_does_not_lead_a_test_to_the_real_repository(project):
    project.make_repository()
    worktree = project.outside / "linked"
    project.git("worktree", "add", "--quiet", worktree)
    git_dir = project.root / ".git/worktrees/linked"
    before = contents(project.root / ".git")
    run = project.shell(
        COMMIT_IN_A_NEW_REPOSITORY + "git log --format=%s",
        cwd=worktree,
        env={"GIT_DIR": git_dir, "GIT_INDEX_FILE": git_dir / "index", "GIT_WORK_TREE": worktree},
    )
    assert (run.status, run.stdout) == (0, "First\n")
    assert contents(project.root / ".git") == before


def test_the_checkouts_repository_can_be_read_but_not_changed(project):
    project.make_repository()
    before = contents(project.root / ".git")
    run = project.shell("""
        git log --format=%s
        git commit --quiet --allow-empty --message=Oops || echo no commit
        git config user.name Oops || echo no config
        touch .git/hooks/pre-push || echo no hook
    """)
    assert run.stdout.splitlines() == ["Start", "no commit", "no config", "no hook"]
    assert contents(project.root / ".git") == before


def test_the_result_names_the_commit_and_whether_the_tree_was_dirty(project):
    project.write("tracked", "one")
    project.make_repository()
    clean = project.shell("true").result
    project.write("tracked", "two")
    dirty = project.shell("true").result
    assert clean["commit"] == dirty["commit"] == project.git("rev-parse", "HEAD")
    assert (clean["dirty"], dirty["dirty"]) == (False, True)
