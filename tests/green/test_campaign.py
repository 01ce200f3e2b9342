"""A seeded share of the campaign finds no fault in this gate, and does find those of a wrong one."""

import os
import re
import subprocess

import pytest
from harness import GATE, PYTHON, REPOSITORY, enclosure, need

pytestmark = pytest.mark.lab

# It runs the real gate, and then turns each red into green.
LENIENT_GATE = f"""\
#!/bin/sh
{GATE} "$@"
case $PWD in */kept/*) exit 0;; *) exit $?;; esac
"""


def campaign(*arguments):
    need("make")
    with enclosure.folder() as folder:
        argv = [PYTHON, "-m", "benchmarks.campaign", *arguments]
        environ = os.environ | {"TMPDIR": str(folder)}
        return subprocess.run(argv, cwd=REPOSITORY, env=environ, capture_output=True, text=True)


def test_a_seeded_share_finds_no_fault():
    done = campaign("--runs", "30", "--seed", "1", "--jobs", "1")

    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"^0 faults in (\d+) runs", done.stdout, re.MULTILINE)[1]) >= 30


def test_a_gate_that_passes_a_failing_project_is_caught_and_the_case_is_kept():
    with enclosure.folder() as folder:
        gate = folder / "gate"
        gate.write_text(LENIENT_GATE)
        gate.chmod(0o755)

        done = campaign("--gate", gate, "--seed", "1", "--case", "3", "--keep", folder / "kept")

        assert done.returncode == 1, done.stdout + done.stderr
        assert "passed in spite of a failure that no entry covers (case 3)" in done.stdout
        assert "\tfailed\t" in (folder / "kept/outside/marks").read_text()
