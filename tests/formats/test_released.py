"""All that gate 0.1.0 stored still opens whole. `record.py` had that release write the files."""

import json
import os
import shutil
from pathlib import Path

import pytest
from formats.holding import missing
from harness import GATE, as_user
from push.clones import Clone, judged

from hermetic_gate.model import events

STORED = Path(__file__).parent / "1"
RUNS = sorted(folder.name for folder in (STORED / "runs").iterdir())
LAPTOP = {"GATE_MACHINE_CLASS": "laptop"}

KINDS = """
    run-started tree-read tree-changed environment-built guarantee-missing refused round-started session-started
    collected test-started test-finished session-finished found hang hint packets-dropped unconfirmed disposed
    call-seen process-seen scheduled fault-declared decided property-seen explored problem proof plugin-missed
    command-ended run-timed-out interrupted notice run-ended
"""
CAUSES = """
    skipped xfail-not-run egress-not-granted missing-prerequisite flaky machine-dependent timed-out crashed failed
    guarantee-missing never-hit never-true never-fired cached not-run no-tests no-results plugin-not-loaded
    missing-shard unreadable overwritten no-catalog
"""
DISPOSITIONS = {"open", "accepted", "quarantined", "not-applicable", "fixed"}


def stored(name: str):
    return json.loads((STORED / name).read_text())


def lines_of(run: str) -> list[bytes]:
    return (STORED / "runs" / run / "events.jsonl").read_bytes().splitlines()


def test_every_released_kind_of_event_is_in_the_files_and_in_the_code():
    released = set(KINDS.split())
    assert len(released) == 33
    assert {json.loads(line)["event"] for run in RUNS for line in lines_of(run)} == released
    assert released <= events.KINDS.keys()


@pytest.mark.parametrize("run", RUNS)
def test_every_line_is_read_with_no_field_lost(run):
    for line in lines_of(run):
        assert missing(json.loads(events.encode(*events.decode(line))), json.loads(line)) == []


@as_user
@pytest.mark.parametrize("run", RUNS)
def test_a_run_gives_the_result_that_it_gave_in_every_format(project, run):
    shutil.copytree(STORED / "runs" / run, project.root / "run")
    old = stored(f"runs/{run}/result.json")
    assert missing(json.loads(project.check(GATE, "report", "run", "--format", "json")), old) == []
    for form in ("text", "junit", "markdown", "html"):
        assert old["verdict"] in project.check(GATE, "report", "run", "--format", form)


@as_user
@pytest.mark.parametrize("edited", [None, "output.log", "events.jsonl", "junit.xml", "report.html"])
def test_a_results_folder_is_used_again_and_only_an_edited_file_is_kept(project, edited):
    out = project.root / "out"
    out.mkdir()
    for name, written in stored("runs/proved/times.json").items():
        shutil.copy(STORED / "runs/proved" / name, out)
        if name == edited:
            (out / name).write_text((out / name).read_text().replace("it", "MINE", 1))
            written += 10**10
        os.utime(out / name, ns=(written, written))
    assert project.shell("true", "--results", "out").status == 0
    kept = {file.name: "MINE" in file.read_text() for file in out.glob("*.before-gate*")}
    assert kept == ({f"{edited}.before-gate": True} if edited else {})


@as_user
def test_a_register_with_every_cause_and_disposition_opens_and_takes_an_edit(project):
    text = (STORED / "register/flake_register.yaml").read_text()
    register, old = project.write("flake_register.yaml", text), stored("register/entries.json")
    assert {entry["cause"] for entry in old} == set(CAUSES.split())
    assert {entry["disposition"] for entry in old} == DISPOSITIONS
    assert missing(json.loads(project.check(GATE, "register", "list", "--json")), old) == []

    project.check(GATE, "register", "resolve", "test_hangs", "--note", "mended")
    gone = set(text.splitlines()) - set(register.read_text().splitlines())
    assert register.read_text().count("disposition: fixed") == 2
    assert gone == set()


@as_user
def test_settings_with_every_key_mean_what_they_meant(project):
    shutil.copy(STORED / "settings/gate.toml", project.root)
    old = (STORED / "settings/settings.json").read_text().replace("/srv/project", str(project.root))
    assert missing(project.gate("run").result["settings"], json.loads(old)) == []


@pytest.fixture
def repository(project):
    """The tree that the release proved, with all that it kept about that."""
    for name, text in stored("repository/committed.json").items():
        project.write(name, text)
    project.make_repository()
    assert project.git("rev-parse", "HEAD^{tree}") == stored("repository/status.json")["tree"]
    for name, text in stored("repository/state.json").items():
        project.write(name, text)
    project.write(".gate/.gitignore", "*\n")
    return project


@as_user
def test_the_witnesses_of_every_stage_open(repository):
    stages = json.loads(repository.check(GATE, "status", "--json"))["stages"]
    assert missing(stages, stored("repository/status.json")["stages"]) == []


@as_user
def test_a_proof_under_the_old_rules_does_no_harm_and_no_longer_counts(repository):
    (proof,) = repository.root.glob(".git/gate/proofs/*.json")
    assert json.loads(proof.read_text())["tree"] == repository.git("rev-parse", "HEAD^{tree}")
    pushed = f"main {repository.git('rev-parse', 'HEAD')} refs/heads/main {'0' * 40}\n"
    first, second = (repository.gate("hook", "pre-push", stdin=pushed, env=LAPTOP) for _ in range(2))
    assert (first.status, judged(first)) == (0, ["it"])
    assert (second.status, judged(second)) == (0, [])


@as_user
def test_the_record_of_a_setup_still_tells_which_lock_file_has_changed(repository):
    assert "since the last setup" not in repository.gate("run").stderr
    repository.write("requirements.txt", "two\n")
    assert "requirements.txt changed since the last setup" in repository.gate("run").stderr


@as_user
def test_the_history_still_shows_a_test_that_passed_on_another_machine(repository):
    repository.write("broken")
    assert repository.gate("run", env={"GATE_MACHINE_CLASS": "server"}).status == 1
    (entry,) = json.loads(repository.check(GATE, "register", "list", "--json"))
    assert (entry["verification"], entry["cause"]) == ("it::works", "machine-dependent")


@as_user
@pytest.mark.parametrize(("hook", "folder"), [("top", "."), ("folder", "a part")])
def test_a_hook_still_guards_and_is_upgraded_with_its_project_and_the_users_lines(project, hook, folder):
    clone = Clone(project)
    clone.sh(f"mkdir -p b '{folder}'; cp gate.toml check.sh b; cp -n gate.toml check.sh '{folder}' || true")
    clone.commit({f"{folder}/state": "good old\n", "b/state": "good new\n"})
    text = (STORED / "hooks" / hook).read_text().replace("\nbefore=", "\necho judged mine\nbefore=")
    project.write(clone.hook, text, executable=True)
    assert judged(clone.push("main:one")) == ["mine", "good old"]

    clone.commit({"other": ""})
    clone.sh("gate hook install", cwd="b")
    assert judged(clone.push("main:two")) == ["mine", "good old", "good new"]
    clone.sh(f"(cd b; gate hook uninstall); cd '{folder}'; gate hook uninstall")
    assert clone.hook.read_text() == "#!/bin/sh\necho judged mine\n"
