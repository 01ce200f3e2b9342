"""Ignored files: those that the tests read are named, `ignored` says which are there, and none is harmed."""

import tomllib

import pytest
from harness import as_user
from push.clones import SETTINGS, Clone


@pytest.fixture
def clone(project):
    clone = Clone(project)
    clone.sh("gate hook install")
    return clone


def read_by(run):
    return sorted(finding["target"] for finding in run.findings if finding["category"] == "fs")


def test_the_ignored_files_that_the_tests_read_are_named(clone, project):
    check = """
        cat traces/s.json bulk/deep/7 loose.bin big.bin .venv/lib/module.py node_modules/index.js >/dev/null
        ls traces; echo new >traces/out.json; echo over >traces/old.json; cat traces/out.json traces/old.json
    """
    clone.commit({"check.sh": check, ".gitignore": "traces\nbulk\n*.bin\n.venv\nnode_modules\n"})
    for name in ("traces/s.json", "traces/old.json", "traces/unread.json", "loose.bin", "unread.bin"):
        project.write(name, "data")
    for name in (".venv/pyvenv.cfg", ".venv/lib/module.py", "node_modules/index.js"):
        project.write(name, "data")
    for number in range(301):  # so it is an overlay
        project.write(f"bulk/deep/{number}")
    clone.sh("truncate -s 33M big.bin")  # so it is mounted
    push = clone.push()
    named = ["big.bin", "bulk/deep/7", "loose.bin", "traces/s.json"]
    assert (push.status, read_by(push)) == (0, named)
    assert f"a fresh clone lacks: {', '.join(named)}\n" in push.stderr
    assert read_by(project.gate("run", "--commit", "HEAD", "--isolation", "none")) == named


@as_user
def test_a_run_in_the_work_tree_names_them_and_so_does_the_push_that_it_proves(clone, project):
    clone.commit(
        {"check.sh": "cat traces/s.json; python -c 'import made'", ".gitignore": "traces\nmade.py\n*.pyc"}
    )
    project.write("traces/s.json")
    project.write("made.py")
    clone.sh("python -m compileall -q made.py")
    run = project.gate("run")
    assert (run.result["proof"], read_by(run)) == (True, ["made.py", "traces/s.json"])
    assert "read the ignored file traces/s.json" in run.stderr
    push = clone.push()
    assert ("already proved" in push.stderr, "traces/s.json" in push.stderr) == (True, True)


@as_user
def test_with_ignored_set_a_file_that_is_not_listed_blocks_the_push(clone, project):
    files = {"check.sh": "cat traces/s.json", ".gitignore": "traces\n"}
    clone.commit(files | {"gate.toml": SETTINGS + 'ignored = [".venv"]'})
    project.write("traces/s.json")
    run = project.gate("run")
    assert (run.status, run.result["proof"], "traces is ignored, and not listed" in run.stderr) == (
        0,
        False,
        True,
    )
    assert (clone.push().status, clone.pushed()) == (1, [])

    clone.commit({"gate.toml": SETTINGS + 'ignored = ["traces/*.json"]'})
    assert project.gate("run").result["proof"]


@as_user
def test_a_commit_sees_just_what_is_listed(clone, project):
    listed = 'ignored = [".venv", "build/**", "**/*.so", "data/keep/*.csv"]'
    clone.commit({"gate.toml": SETTINGS + listed, ".gitignore": ".venv\nbuild\n*.so\ndata\n*.log\n"})
    seen = [".venv/bin/tool", "build/a/b", "data/keep/a.csv", "src/deep/fast.so"]
    for name in (*seen, "data/keep/a.txt", "data/other/b.csv", "debug.log"):
        project.write(name)
    run = project.shell("git ls-files --others; ls data", "--commit", "HEAD")
    assert run.stdout.split() == [*seen, "keep"]


@as_user
def test_a_file_that_only_this_machine_ignores_costs_the_work_trees_proof(clone, project):
    clone.commit({"check.sh": "cat mine.txt"})
    clone.sh("echo mine.txt >.git/info/exclude; touch mine.txt")
    run = project.gate("run")
    assert (run.result["proof"], "mine.txt is ignored only on this machine" in run.stderr) == (False, True)
    push = clone.push()
    assert (push.status, read_by(push)) == (0, ["mine.txt"])


@as_user
def test_an_absolute_path_in_ignored_is_refused(project):
    project.write("gate.toml", 'ignored = ["/build"]')
    run = project.shell("true")
    assert (run.status, "ignored: '/build' is not a path from the project's root" in run.stderr) == (2, True)


@as_user
def test_init_lists_environments_and_build_folders_whether_or_not_they_exist(project):
    for name in ("tox.ini", "package.json", "Cargo.toml", "my-env/pyvenv.cfg", "traces/s.json"):
        project.write(name)
    project.check("gate", "init")
    listed = set(tomllib.loads((project.root / "gate.toml").read_text())["ignored"])
    assert listed >= {".venv", ".tox", "build", "**/node_modules", "target", "my-env"}
    assert listed.isdisjoint({"traces", ".nox"})


@pytest.mark.parametrize("isolation", ["namespaces", "none"])
def test_large_ignored_files_need_no_room_in_tmpdir_and_come_to_no_harm(clone, project, isolation):
    clone.commit({".gitignore": "*.bin\nbulk\npart*\n"})
    for number in range(301):
        project.write(f"bulk/{number}")
    clone.sh(
        """
        head -c 40M /dev/zero >big.bin
        for n in 1 2 3 4; do mkdir part$n; head -c 20M /dev/zero >part$n/data; done
        """
    )
    project.lab.tmpfs(project.tmp, "64m")
    script = "cat big.bin part*/data | wc -c; echo over >big.bin; rm bulk/* part*/data"
    run = project.shell(script, "--commit", "HEAD", "--isolation", isolation, "--unconfirmed", "warn")
    assert (run.status, run.stdout) == (0, f"{120 << 20}\n")
    assert clone.sh("cat big.bin part*/data | wc -c; ls bulk | wc -l").split() == [str(120 << 20), "301"]
