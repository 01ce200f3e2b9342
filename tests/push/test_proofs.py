"""Which runs spare the hook its own."""

import pytest
from harness import as_user
from push.clones import SETTINGS, Clone, judged

pytestmark = as_user


def test_a_passed_run_on_a_clean_tree_proves_it_for_every_worktree_and_wording(project):
    clone = Clone(project, linked=True)
    assert project.gate("run").result["proof"]
    clone.sh("gate hook install; git commit -q --amend -m Reworded")
    run = clone.push(cwd=clone.first)
    assert (run.status, judged(run), clone.pushed()) == (0, [], ["main"])


@pytest.mark.parametrize(
    "script",
    [
        "gate run --no-strict",
        "gate run --allow-egress '*=mock.test'",
        "gate run --commit HEAD --no-strict",
        "gate run -- true",
        "echo good edit >state; gate run; git checkout state",
        "touch untracked; gate run; rm untracked",
        "git update-index --assume-unchanged state; echo good edit >state; gate run",
        "EDIT=1 gate run",
        "GATE_MACHINE_CLASS=other gate run",
        "PYTEST_ADDOPTS=-Wignore gate run",
        "gate run; FAIL=1 gate run || true",
        "gate run; mkdir .venv/lib/python3/site-packages/new-1.0.dist-info",
        "gate run; for file in .git/gate/proofs/*; do echo '[' >$file; done",
    ],
)
def test_these_runs_leave_no_proof(clone, project, script):
    check = '[ -z "$EDIT" ] || { echo bad >state; echo good >state; }\necho judged it\n[ -z "$FAIL" ]'
    clone.commit({"check.sh": check, ".gitignore": ".venv"})
    project.write(".venv/pyvenv.cfg")
    project.write(".venv/lib/python3/site-packages/old-1.0.dist-info/METADATA")
    clone.sh(f"gate hook install; {script}")
    run = clone.push()
    assert (run.status, judged(run)) == (0, ["it"])


def test_a_selection_of_tests_is_no_proof(clone, project):
    tests = "def test_good(): assert True\ndef test_bad(): assert False"
    clone.commit({"gate.toml": 'command = ["pytest"]', "test_it.py": tests, ".gitignore": "__pycache__"})
    narrowed = {"PYTEST_ADDOPTS": "-k good"}
    for run in (project.gate("run", "--", "pytest", "-k", "good"), project.gate("run", env=narrowed)):
        assert (run.status, run.result["dirty"], run.result["proof"]) == (0, False, False)
    clone.sh("gate hook install")
    push = clone.push(env=narrowed)
    assert (push.status, push.outcomes["test_it.py::test_bad"], clone.pushed()) == (1, "failed", [])


def test_a_configured_policy_is_the_one_to_meet(clone, project):
    clone.commit({"gate.toml": SETTINGS + "strict = false"})
    assert project.gate("run", "--results", project.outside / "results").status == 0
    clone.sh("gate hook install")
    assert "already proved" in clone.push().stderr


def test_pytests_own_caches_do_not_cost_the_proof(clone, project):
    clone.commit({"gate.toml": 'command = ["pytest"]', "test_it.py": "def test_it(): assert True"})
    assert project.gate("run").result["proof"]
    clone.sh("gate hook install")
    assert "already proved" in clone.push().stderr
