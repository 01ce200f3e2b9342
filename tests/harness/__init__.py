"""Drive the real `gate` command, on the real kernel, without touching the machine.

    def test_a_passing_suite_passes(project):
        project.write("test_it.py", "def test_it(): assert True")
        run = project.gate("run", "--", "pytest")
        assert run.outcomes == {"test_it.py::test_it": "passed"}

Three layers, from the outside in:

- The *enclosure* holds the whole suite. It has no network, and a place for throw-away folders.
- A *lab* is one test's machine, with its own network, mounts, password file and "real" home.
- A *project* is a folder in the lab, and runs commands there as root or as a plain user.
"""

from harness.accounts import Account, as_root, as_user
from harness.lab import Lab
from harness.project import Project
from harness.runs import Process, Run
from harness.tools import GATE, PYTHON, REPOSITORY, WHEELHOUSE, need, need_wheelhouse
from harness.waiting import PATIENCE, wait_until

__all__ = [
    "GATE",
    "PATIENCE",
    "PYTHON",
    "REPOSITORY",
    "WHEELHOUSE",
    "Account",
    "Lab",
    "Process",
    "Project",
    "Run",
    "as_root",
    "as_user",
    "need",
    "need_wheelhouse",
    "wait_until",
]
