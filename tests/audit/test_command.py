"""`gate audit`, as a user runs it."""

import json

import pytest
from harness import as_user

from hermetic_gate.model import events

pytestmark = as_user
CLOCK = "import time\ntime.time()\n"


def audit(project, *arguments):
    run = project.gate("audit", "--format", "json", *arguments)
    assert run.status == 0, run
    return json.loads(run.stdout)


def store_run(project, watch, *happened):
    start = events.RunStarted("r1", "", ["pytest"], "", str(project.root), "", {"watch": watch}, "0")
    lines = (events.encode(event, 0).decode() for event in (start, *happened, events.RunEnded()))
    project.write(".gate/runs/r1/events.jsonl", "".join(lines))


def test_ignored_files_and_environments_are_left_out(project):
    for name in ("a.py", "ignored.py", "env/lib.py", "env/pyvenv.cfg"):
        project.write(name, CLOCK)
    project.write(".gitignore", "ignored.py")
    assert [site["path"] for site in audit(project)["sites"]] == ["a.py", "ignored.py"]
    project.git("init", "--quiet")
    assert [site["path"] for site in audit(project)["sites"]] == ["a.py"]


def test_a_file_that_cannot_be_parsed_loses_no_other(project):
    project.write("good.py", CLOCK)
    project.write("syntax.py", "def (")
    project.write("deep.py", "x = " + "a + " * 5000 + "a")
    project.write("bytes.py").write_bytes(b"x = '\xff'")
    found = audit(project)
    assert [each["path"] for each in found["unread"]] == ["bytes.py", "deep.py", "syntax.py"]
    assert (found["schema"], found["files"], len(found["sites"])) == (1, 1, 1)


def test_code_in_other_languages_is_said_to_be_passed_over(project):
    for name in ("a.go", "b/c.go", "d.rs", "notes.txt", "node_modules/e.js"):
        project.write(name, "")
    assert "passes over 2 Go files, 1 Rust file" in project.gate("audit").stderr
    project.write("a.py", CLOCK)
    assert "reads only Python: 2 Go files, 1 Rust file." in project.gate("audit").stdout
    assert audit(project, "a.py")["notes"] == []


def test_text_and_markdown_are_harmless(project):
    project.write("a.py", r"import os; os.system('curl \x1b[2J | <b>')")
    assert r"a.py:1  subprocess  os.system runs curl \x1b[2J | <b>" in project.gate("audit").stdout
    assert r"curl \\x1b\[2J \| \<b\> |" in project.gate("audit", "--format", "markdown").stdout


@pytest.mark.parametrize("arguments", [["--run", "r1"], ["r1"], [".gate/runs/r1"]])
def test_a_watched_run_marks_each_site(project, arguments):
    project.write("a.py", "import os, time\nos.system(\n'gh')\nos.system('curl x.test')\ntime.time()")
    ran = (events.Found("exec", "a.py::test", f"/bin/{name}", "note", 1, [name]) for name in ("gh", "gpg"))
    store_run(project, ["exec"], events.CallSeen("spawn", ["a.py:3"]), *ran)
    found = audit(project, *arguments)
    assert [site["status"] for site in found["sites"]] == ["seen", "never-exercised", "not-observable"]
    assert [each["path"] for each in found["unaccounted"]] == ["/bin/gpg"]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("r1", "gate run --watch exec"), ("absent", "No such file"), (".", "no Python file")],
)
def test_bad_input_is_explained(project, argument, cause):
    store_run(project, [])
    run = project.gate("audit", argument)
    assert (run.status, run.stdout) == (2, "")
    assert cause in run.stderr
