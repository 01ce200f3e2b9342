"""Runs that share a project at the same moment agree, and leave nothing behind."""

import json

from harness import wait_until

RUNS = 8
SUITE = """
    import os, socket, subprocess, sys, time
    from pathlib import Path
    import pytest

    def test_has_the_port_to_itself_while_all_the_others_run():
        with socket.create_server(("127.0.0.1", 8080)):
            Path("arrived", os.environ["NUMBER"]).touch()
            while not Path("go").exists():
                time.sleep(0.05)

    def test_leaks():
        subprocess.Popen(["sh", "-c", "sleep 600; :", os.environ["MARKER"]], start_new_session=True)
        assert socket.socket().connect_ex(("203.0.113.99", int(os.environ["NUMBER"])))

    def test_skips():
        pytest.skip("no kubectl")
"""


def test_eight_runs_at_once_give_one_verdict_and_leave_nothing(project):
    project.write("test_it.py", SUITE)
    (project.root / "arrived").mkdir()
    mounts = project.check("cat", "/proc/self/mountinfo")
    command = ["run", "--no-strict", "--", "pytest", "-k", f"not {project.marker}"]
    started = [
        project.start_gate(*command, env={"NUMBER": number + 1, "MARKER": project.marker})
        for number in range(RUNS)
    ]
    wait_until(lambda: len(list(project.root.glob("arrived/*"))) == RUNS, "all runs are in their first test")
    assert len(list(project.tmp.glob("gate-*/run-*"))) == RUNS
    assert len(project.marked_processes()) >= 2 * RUNS
    (project.root / "go").touch()

    assert [process.wait().status for process in started] == [3] * RUNS
    results = [json.loads(file.read_text()) for file in project.root.glob(".gate/runs/*/result.json")]
    outcomes = [[test["outcome"] for test in result["tests"]] for result in results]
    assert outcomes == [["passed", "passed", "skipped"]] * RUNS
    dialled = [[f["target"] for f in result["findings"] if f["category"] == "network"] for result in results]
    assert sorted(dialled) == [[f"203.0.113.99:{number + 1}"] for number in range(RUNS)]
    assert len(json.loads(project.gate("register", "list", "--json").stdout)) == 1

    assert project.marked_processes() == []
    assert project.check("cat", "/proc/self/mountinfo") == mounts
    assert list(project.tmp.glob("*/*")) == []
