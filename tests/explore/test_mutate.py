"""gate mutate, on a subprocess timeout that a patch removes."""

import difflib

import pytest
from harness import as_user

FETCH = """\
import subprocess

def fetch():
    try:
        return subprocess.run(["gh", "api"], timeout=0.2).returncode
    except subprocess.TimeoutExpired:
        return None
"""
SUITE = """
    import threading
    import pytest
    from fetch import fetch
    from hermetic_gate.testing import Reply

    def test_good(gate_fake):
        gate_fake("gh", Reply(hang=True))
        thread = threading.Thread(target=fetch, daemon=True)
        thread.start()
        thread.join(4)
        assert not thread.is_alive(), "fetch waits for ever"

    @pytest.mark.gate_timeout(4)
    def test_hangs(gate_fake):
        gate_fake("gh", Reply(hang=True))
        assert fetch() is None

    def test_blind(gate_fake):
        gate_fake("gh", "")
        assert fetch() in (0, None)

    def test_broken(): assert fetch is None
"""


@pytest.fixture
def mutate(project):
    project.write("fetch.py", FETCH)
    project.write("test_it.py", SUITE)

    def run(test, old=", timeout=0.2", new="", source=FETCH):
        lines = (source.splitlines(True), source.replace(old, new).splitlines(True))
        project.write("it.patch").write_text(
            "".join(difflib.unified_diff(*lines, "a/fetch.py", "b/fetch.py"))
        )
        done = project.gate("mutate", "it.patch", "--", "pytest", f"test_it.py::{test}")
        assert (project.root / "fetch.py").read_text() == FETCH
        return done.status, done.stderr.splitlines()[-1]

    return run


@as_user
@pytest.mark.parametrize(
    ("test", "status", "words"),
    [
        ("test_good", 0, "test_good fails on its own assertion: AssertionError: fetch waits for ever"),
        ("test_hangs", 1, "only gate's timeout stops test_it.py::test_hangs"),
        ("test_blind", 1, "still passes with the patch"),
        ("test_broken", 1, "must pass without the patch"),
    ],
)
def test_only_a_witness_with_a_bound_of_its_own_guards_the_timeout(mutate, test, status, words):
    actual, said = mutate(test)
    assert words in said
    assert actual == status


@as_user
@pytest.mark.parametrize("broken", ["no_such_name", "assert False"])
def test_an_error_in_the_patched_code_proves_nothing(mutate, broken):
    status, said = mutate("test_blind", "    try:", f"    {broken}\n    try:")
    assert "an error stops test_it.py::test_blind" in said
    assert status == 1


@as_user
def test_a_patch_that_does_not_apply_runs_nothing(mutate, project):
    status, said = mutate("test_good", source=FETCH.replace("api", "other"))
    assert (status, "it.patch does not apply" in said) == (2, True)
    assert not (project.root / ".gate").exists()


def test_files_are_added_renamed_and_written_in_the_jail_only(project):
    project.write("src/old", "kept\n")
    project.make_repository()
    project.git("mv", "src/old", "src/renamed")
    project.write("new/file", "added\n")
    project.git("add", "--all")
    (project.outside / "it.patch").write_text(project.git("diff", "--cached") + "\n")
    project.git("reset", "--hard")
    project.write("uncommitted", "dirty\n")
    script = "echo $(ls src) $(cat src/* new/file uncommitted); touch built"
    run = project.gate("mutate", project.outside / "it.patch", "--", "sh", "-c", script)
    assert run.stdout == "old kept dirty\nrenamed kept added dirty\n"
    assert project.git("status", "--porcelain") == "?? uncommitted"


@as_user
def test_a_replay_says_that_it_leaves_the_patch_out(project, mutate):
    mutate("test_blind")
    assert "a patch applied, which a replay leaves out" in project.gate("replay", "latest").stderr


BUILD = """
    for built in build/state "$1/folder/state" "$1/file" .venv/state; do cat state >"$built"; done
    [ "$(cat state)" = good ] && [ -e extra ] || failure='<failure message="bad"/>'
    echo "<testsuite><testcase classname='a' name='b'>$failure</testcase></testsuite>" >"$2"
    [ -z "$failure" ]
"""
STATE_PATCH = """\
--- a/state
+++ b/state
@@ -1 +1 @@
-good
+mutant
--- a/extra
+++ /dev/null
@@ -1 +0,0 @@
-extra
"""


@pytest.mark.parametrize("place", ["tree", "writable", "tmp"])
def test_nothing_that_the_mutant_builds_stays(project, place):
    files = {"build.sh": BUILD, "it.patch": STATE_PATCH, "state": "good\n", "extra": "extra\n"}
    for name, text in (files | {".venv/pyvenv.cfg": ""}).items():
        project.write(name, text)
    project.make_repository()
    outputs = [project.root / "build/state", project.outside / "folder/state", project.outside / "file"]
    for output in outputs:
        project.write(output, "clean")
    junit = {"tree": "j.xml", "writable": project.outside / "folder/j.xml", "tmp": "/tmp/j.xml"}[place]
    flags = ["--junit-from", junit, "--writable", outputs[1].parent, "--writable", outputs[2]]
    run = project.gate("mutate", "it.patch", *flags, "--", "sh", "-e", "build.sh", project.outside, junit)
    assert (run.status, "guarded: with the patch, a::b fails" in run.stderr) == (0, True)
    assert [output.read_text() for output in outputs] == ["clean"] * 3
    assert project.git("status", "--porcelain") == "?? build/"


@as_user
@pytest.mark.parametrize("style", ["short", "line", "no", "native"])
def test_the_style_of_tracebacks_does_not_decide_whose_assertion_failed(project, style):
    project.write("limit.py", "def limit(): return 1\n")
    project.write("test_it.py", "from limit import limit\ndef test_it(): assert limit() == 1")
    for body, status in (("assert False", 1), ("return 2", 0)):
        patch = f"--- a/limit.py\n+++ b/limit.py\n@@ -1 +1 @@\n-def limit(): return 1\n+def limit(): {body}\n"
        project.write("it.patch", patch)
        run = project.gate("mutate", "it.patch", "--", "pytest", f"--tb={style}")
        assert (run.status, "an error stops test_it.py::test_it" in run.stderr) == (status, bool(status))


@as_user
@pytest.mark.parametrize(
    "body",
    [
        "with self.subTest(): self.assertEqual(limit(), 1)",
        "with self.assertRaises(ValueError): limit() == 2 or int('x')",
        "limit() == 1 or pytest.fail('wrong', pytrace=False)",
    ],
)
def test_other_ways_to_assert_are_the_tests_own(project, body):
    project.write("limit.py", "def limit(): return 1\n")
    head = "import pytest, unittest\nfrom limit import limit\nclass TestIt(unittest.TestCase):\n"
    project.write("test_it.py", f"{head}    def test_it(self):\n        {body}")
    patch = "--- a/limit.py\n+++ b/limit.py\n@@ -1 +1 @@\n-def limit(): return 1\n+def limit(): return 2\n"
    project.write("it.patch", patch)
    assert project.gate("mutate", "it.patch", "--", "pytest").status == 0
