"""Tests that load AppArmor profiles. Only the guest of scripts/test-kernel runs them, as its lists name them."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import GATE, PYTHON, as_user
from harness.tools import PROGRAMS

LABEL = "/proc/self/attr/apparmor/current"


def load(profile):
    """scripts/guest/init is at the other end."""
    request = Path("/run/apparmor-profile")
    assert request.is_fifo(), "this is not the guest"
    with subprocess.Popen(["tee", request], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as writer:
        writer.stdin.write(profile.encode())
        writer.stdin.close()
        assert Path("/run/apparmor-answer").read_text() == ""


@as_user
def test_the_printed_profile_attaches_to_the_gate_command_and_to_no_other_script(project, lab):
    installed = project.write(project.outside / "it's [a] {venv} */gate", GATE.read_text(), executable=True)
    link = project.outside / "gate"  # as pipx makes
    link.symlink_to(installed)
    other = project.write("other", f"#!{PYTHON}\nprint(open('{LABEL}').read())", executable=True)

    # Debian's kernel lacks the restriction itself, so its setting and its effect are put up here.
    lab.tmpfs("/proc/sys/kernel")
    lab.write("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n")
    refused = project.run(PYTHON, "-B", PROGRAMS / "refuse.py", "mounts", link, "run", "--", "true")
    write, parse = re.findall(r"^ +(printf .*|sudo .*)$", refused.stderr, re.MULTILINE)

    lab.tmpfs("/etc/apparmor.d", "1m")
    project.check("sh", "-c", f'sudo() {{ "$@"; }}; {write}')
    profile = lab.view(parse.removeprefix("sudo apparmor_parser --replace ")).read_text()
    load(profile.replace("abi <abi/4.0>,", "").replace("userns,", ""))  # which AppArmor 3 does not know

    run = project.run(link, "run", "--isolation=none", "--", "cat", LABEL)  # the imitation has masked /proc
    assert re.fullmatch(r"gate-\w+ \(unconfined\)\n", run.stdout)
    assert project.check(other).strip() == "unconfined"


@as_user
def test_under_a_profile_that_denies_mounts_the_refusal_names_it(project):
    load(
        "profile container flags=(attach_disconnected) { capability, file, network, signal, unix, deny mount, }"
    )
    run = project.run(shutil.which("aa-exec"), "--profile=container", "--", GATE, "run", "--", "true")
    assert run.status == 125
    assert "the AppArmor profile container confines gate" in run.stderr
    assert "--security-opt apparmor=unconfined" in run.stderr
