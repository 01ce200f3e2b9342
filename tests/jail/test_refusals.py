"""When the machine cannot give a jail, gate says why and runs nothing.

Each obstacle is the real one, put up inside the lab, except AppArmor, which needs a host policy.
tests/kernels/apparmor.py loads real profiles in a guest.
"""

from pathlib import Path

import pytest
from harness import GATE, PYTHON, as_user
from harness.tools import PROGRAMS

REFUSE = [PYTHON, "-B", PROGRAMS / "refuse.py"]
LIMIT = "user.max_user_namespaces"
APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"


def namespaces_off(lab):
    lab.write("/proc/sys/user/max_user_namespaces", "0")  # each user namespace has its own limit
    return [GATE]


def apparmor(lab):
    lab.tmpfs("/proc/sys/kernel")
    lab.write("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n")
    return [*REFUSE, "mounts", GATE]


def seccomp(lab):
    return [*REFUSE, "namespaces", GATE]


def masked_proc(lab):
    lab.bind("/dev/null", "/proc/version")
    return [GATE]


CAUSES = {namespaces_off: LIMIT, apparmor: APPARMOR, seccomp: "seccomp", masked_proc: "/proc"}


@pytest.mark.parametrize("obstacle", CAUSES)
def test_a_refusal_names_its_own_cause_and_runs_nothing(project, lab, obstacle):
    run = project.run(*obstacle(lab), "run", "--", "touch", "ran")
    assert (run.status, run.stdout) == (125, "")
    assert (run.result["verdict"], run.result["exit_code"]) == ("refused", 125)
    assert CAUSES[obstacle] in run.stderr
    assert [setting for setting in {LIMIT, APPARMOR} - {CAUSES[obstacle]} if setting in run.stderr] == []
    assert "Traceback" not in run.stderr
    assert not (project.root / "ran").exists()
    assert list(project.tmp.glob("gate-*/run-*")) == []


@as_user
@pytest.mark.parametrize("obstacle", CAUSES)
def test_doctor_names_the_cause(project, lab, obstacle):
    run = project.run(*obstacle(lab), "doctor")
    assert run.status == 125
    assert CAUSES[obstacle] in run.stdout + run.stderr


@as_user
@pytest.mark.parametrize("obstacle", [seccomp, masked_proc])
def test_a_container_is_told_all_that_it_needs_at_once(project, lab, obstacle):
    run = project.run(*obstacle(lab), "run", "--", "true")
    (docker,) = (line.split() for line in run.stderr.splitlines() if "Docker:" in line)
    assert docker[2::2] == ["seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]


@as_user
@pytest.mark.parametrize("start", [[GATE], [PYTHON, "-m", "hermetic_gate"]], ids=["command", "module"])
def test_the_profile_is_for_the_gate_command_however_gate_was_started(project, lab, start):
    run = project.run(*apparmor(lab)[:-1], *start, "run", "--", "true")
    assert f'"{GATE.resolve()}" flags=(unconfined) {{ userns, }}' in run.stderr


def test_doctor_is_content_where_a_jail_can_be_built(project):
    run = project.gate("doctor")
    said = (run.stdout + run.stderr).lower()
    assert run.status == 0
    assert [word for word in ("user", "network", "pid", "mount") if word not in said] == []
    assert [
        name for name in ("removing folders in caches", "ping", "grants") if f"ok      {name}" not in said
    ] == []


@as_user
def test_report_shows_a_refusal_again(project, lab):
    project.run(*namespaces_off(lab), "run", "--", "true")
    report = project.gate("report")
    assert LIMIT in report.stdout + report.stderr


def test_isolation_none_runs_where_no_jail_can_and_is_unconfirmed(project, lab):
    namespaces_off(lab)
    run = project.pytest("def test_it(): assert True", "--isolation", "none")
    run.assert_tests_passed()
    assert (run.status, run.result["verdict"], run.result["isolation"]) == (3, "unconfirmed", "none")
    assert len(run.result["unconfirmed"]) > 1
    assert not any(gap["accepted"] for gap in run.result["unconfirmed"])


def test_isolation_none_still_gives_a_scratch_home_and_environment(project):
    run = project.shell(
        'touch ~/written; echo "$HOME" "${SERVICE_TOKEN:-dropped}" "$TZ"; git config maintenance.auto',
        *("--isolation", "none"),
        env={"SERVICE_TOKEN": "made-up"},
    )
    home, *rest = run.stdout.split()
    assert rest == ["dropped", "UTC", "false"]
    assert not Path(home).exists()
    assert list(project.home.iterdir()) == []


@as_user
def test_isolation_none_still_fails_a_failure_and_keeps_its_time_limit(project):
    assert project.shell("exit 7", "--isolation", "none").status == 1
    sleeper = ["python", "-c", "import signal; signal.pause()", project.marker]
    assert project.gate("run", "--isolation", "none", "--timeout", "0.5s", "--", *sleeper).status == 124
    assert project.marked_processes() == []
