"""gate may be killed at any moment. Nothing survives it, and what it had recorded stays readable."""

import json
import signal
import time

from harness import wait_until

SUITE = """
    import os, signal, subprocess, sys
    from pathlib import Path

    import pytest

    @pytest.mark.parametrize("number", range(3))
    def test_quick(number):
        assert True

    def test_hangs(request):
        (Path.home() / "locked/inner").mkdir(parents=True)
        (Path.home() / "locked/inner/file").touch()
        (Path.home() / "locked/inner").chmod(0o500)
        (Path.home() / "locked").chmod(0)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sleeper = [sys.executable, "-c", "import signal; signal.pause()", request.config.option.keyword]
        subprocess.Popen(sleeper, start_new_session=True)
        Path("hanging").touch()
        signal.pause()
"""
MOMENTS = 25  # for each of the two accounts


def start(project):
    (project.root / "hanging").unlink(missing_ok=True)
    return project.start_gate("run", "--", "pytest", "-k", f"not {project.marker}")


def kill(project, process):
    process.send_signal(signal.SIGKILL)
    assert process.wait().status == -signal.SIGKILL
    wait_until(lambda: not project.marked_processes(), "no process of the run is left")


def scratch_folders(project):
    return list(project.tmp.glob("gate-*/run-*"))


def reported_outcomes(project):
    report = json.loads(project.gate("report", "--format", "json").stdout)
    assert report["verdict"] != "passed"
    return {test["id"]: test["outcome"] for test in report["tests"]}


def test_no_process_survives_whenever_gate_is_killed(project):
    project.write("test_it.py", SUITE)
    began = time.monotonic()
    process = start(project)
    process.wait_for(project.root / "hanging")
    span = time.monotonic() - began
    assert len(project.marked_processes()) >= 3  # gate, pytest and the detached child
    kill(project, process)

    # The accounts take alternate moments. This sleep waits for nothing: it picks the moment.
    offset = 0.5 if project.account.uid else 1
    for moment in range(MOMENTS):
        process = start(project)
        time.sleep(span * (moment + offset) / MOMENTS)
        kill(project, process)
        assert project.gate("report").status != 70

    assert project.shell("true").status == 0
    assert scratch_folders(project) == []


def test_report_shows_what_had_finished(project):
    project.write("test_it.py", SUITE)
    process = start(project)
    process.wait_for(project.root / "hanging")
    events = project.root / ".gate/latest/events.jsonl"
    wait_until(lambda: events.read_text().count("test_hangs") > 1, "gate has heard that the last test began")
    kill(project, process)
    outcomes = reported_outcomes(project)
    assert outcomes.pop("test_it.py::test_hangs") != "passed"
    assert outcomes == {f"test_it.py::test_quick[{number}]": "passed" for number in range(3)}


def test_report_survives_a_last_event_that_was_cut_short(project):
    run = project.pytest("def test_it(): assert True")
    (run.folder / "result.json").unlink()
    events = run.folder / "events.jsonl"
    events.write_bytes(events.read_bytes()[:-5])
    report = json.loads(project.gate("report", "--format", "json").stdout)
    assert [test["outcome"] for test in report["tests"]] == ["passed"]


def test_the_next_run_sweeps_a_dead_runs_scratch_but_not_a_live_ones(project):
    project.write("test_it.py", SUITE)
    process = start(project)
    process.wait_for(project.root / "hanging")
    (scratch,) = scratch_folders(project)
    assert project.shell("true").status == 0
    assert scratch_folders(project) == [scratch]

    kill(project, process)
    assert project.shell("true").status == 0
    assert scratch_folders(project) == []
