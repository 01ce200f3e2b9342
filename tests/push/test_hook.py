"""Installing the hook, and what it says when it blocks."""

import pytest
from harness import GATE, as_user, need
from harness.tools import SYSTEM_PATH
from push.clones import SETTINGS, judged

pytestmark = as_user


def test_uninstall_leaves_no_hook_and_never_removes_another(clone, project):
    clone.sh("gate hook install; gate hook uninstall")
    assert not clone.hook.exists()
    project.write(clone.hook, "#!/bin/sh\n")
    assert "nothing was changed" in project.gate("hook", "uninstall").stderr
    project.write(clone.hook.with_name("pre-push.before-gate"), "#!/bin/bash\n")
    assert project.gate("hook", "install").status == 2
    assert clone.hook.read_text() == "#!/bin/sh\n"


def test_a_hook_that_cannot_find_gate_blocks(clone, project):
    gone = project.outside / "gate"
    clone.sh(f"ln -s {GATE} {gone}; {gone} hook install; rm {gone}")
    run = clone.push(env={"PATH": SYSTEM_PATH})
    assert (run.status, clone.pushed()) == (1, [])
    assert "cannot find gate" in run.stderr
    assert judged(clone.push()) == ["good"]  # with the one on PATH


def test_a_project_in_a_subfolder_is_guarded(clone):
    clone.sh("mkdir 'a part'; git mv gate.toml check.sh state 'a part'; git commit -qm Move")
    clone.sh("gate hook install", cwd="a part")
    run = clone.push()
    assert (run.status, judged(run)) == (0, ["good"])


@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        ("", 2, "`gate init` writes them"),
        ("comand = 'true'", 2, ":gate.toml"),
        ('command = ["pytest"]', 3, "gate register accept"),
        (SETTINGS + 'require = ["tool:absent"]', 125, "absent"),
        ('command = ["sleep", "600"]\ntimeout = "0.1s"', 124, "Mend the hang"),
    ],
    ids=["no-command", "bad-setting", "unconfirmed", "refused", "out-of-time"],
)
def test_every_status_but_0_blocks_and_says_why(clone, settings, status, words):
    clone.commit({"gate.toml": settings, "test_it.py": "import pytest\ndef test_it(): pytest.skip('no hg')"})
    clone.sh("gate hook install")
    run = clone.push()
    assert (run.status, clone.pushed(), clone.sh("git status --porcelain")) == (1, [], "")
    assert f"with exit status {status}." in run.stderr
    assert words in run.stderr


def test_a_lapsed_entry_of_the_pushed_register_blocks_even_after_a_passed_run(clone, project):
    entry = "entries:\n- {verification: test_it.py, cause: skipped, disposition: accepted, note: later, recheck: %s}"
    clone.commit({"flake_register.yaml": entry % "2001-01-01"})
    clone.sh("gate hook install; gate run")
    project.write("flake_register.yaml", entry % "2999-01-01")
    run = clone.push()
    assert (run.status, clone.pushed()) == (1, [])
    assert "test_it.py has lapsed on 2001-01-01" in run.stderr
    clone.commit({})
    assert clone.push().status == 0


def test_input_that_is_not_gits_is_an_error(clone, project):
    run = project.gate("hook", "pre-push", stdin="main\n")
    assert run.status == 2
    assert "not a line of Git's input" in run.stderr


def test_an_object_that_is_not_in_the_repository_is_not_passed_over(clone, project):
    run = project.gate("hook", "pre-push", stdin=f"main {'1' * 40} refs/heads/main {'0' * 40}\n")
    assert run.status == 2
    assert "1" * 40 in run.stderr


@pytest.mark.parametrize("earlier", ["own", "pre-commit"])
def test_every_hook_runs_once_after_a_later_pre_commit_install(clone, project, earlier):
    clone.commit({".pre-commit-config.yaml": "repos: []"})
    install = f"{need('pre-commit')} install --hook-type pre-push"
    if earlier == "own":
        project.write(clone.hook, "#!/bin/sh\necho judged by mine", executable=True)
    else:
        clone.sh(install)
    clone.sh(f"gate hook install; {install}")
    run = clone.push()
    assert (run.status, judged(run)) == (0, ["by mine", "good"] if earlier == "own" else ["good"])


def test_two_projects_of_one_repository_are_both_judged(clone):
    clone.sh("mkdir a 'b c'; cp gate.toml check.sh a; git mv gate.toml check.sh state 'b c'")
    clone.commit({"a/state": "bad\n"})
    clone.sh("(cd a; gate hook install); cd 'b c'; gate hook install; gate hook install")
    run = clone.push()
    assert (run.status, judged(run), clone.pushed()) == (1, ["bad", "good"], [])

    clone.sh("gate hook uninstall; gate hook uninstall", cwd="b c")
    clone.commit({"b c/state": "bad too\n"})
    assert judged(clone.push()) == ["bad"]
    clone.sh("gate hook uninstall", cwd="a")
    assert not clone.hook.exists()


def test_one_projects_proof_does_not_speak_for_another(clone):
    clone.sh("mkdir a b; cp gate.toml check.sh state a; git mv gate.toml check.sh state b")
    clone.commit({"b/state": "bad\n"})
    clone.sh("(cd a; gate hook install); cd b; gate hook install")
    run = clone.push()
    assert (run.status, judged(run)) == (1, ["good", "bad"])


@pytest.mark.parametrize("earlier", [[], ["earlier"]], ids=["alone", "after another"])
def test_lines_that_the_user_added_to_the_hook_stay(clone, project, earlier):
    if earlier:
        project.write(clone.hook, "#!/bin/sh\necho judged earlier", executable=True)
    clone.sh("gate hook install")
    shebang, rest = clone.hook.read_text().split("\n", 1)
    rest = rest.replace("refs=$(cat)\n", "if true; then\n    echo judged second\nfi\nrefs=$(cat)\n")
    clone.hook.write_text(f"{shebang}\necho judged first\n{rest}echo judged last\n")
    clone.sh("gate hook install")
    assert judged(clone.push("main:one")) == ["first", "second", *earlier, "good", "last"]
    clone.sh("gate hook uninstall")
    clone.commit({"state": "bad\n"})
    run = clone.push("main:two")
    assert (run.status, judged(run)) == (0, ["first", "second", *earlier, "last"])
    clone.sh("gate hook install")
    assert judged(clone.push("main:three"))[-1] == "bad"


def test_a_hook_in_which_gates_own_line_was_changed_is_left_alone(clone, project):
    clone.sh("gate hook install")
    edited = clone.hook.read_text().replace('exec "$gate"', 'exec nice "$gate"')
    clone.hook.write_text(edited)
    for command in ("install", "uninstall"):
        run = project.gate("hook", command)
        assert (run.status, clone.hook.read_text()) == (2, edited)
        assert 'exec "$gate" hook pre-push' in run.stderr
