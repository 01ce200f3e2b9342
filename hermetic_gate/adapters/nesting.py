"""Tell a runner that a test has started. It is part of that test, and reports nothing."""

import os
import re
import time
from collections.abc import Sequence

from hermetic_gate.jail.processes import Processes
from hermetic_gate.model.owners import SESSION

# The command lines of processes that run nothing but tests.
_RUNS_TESTS = r"""(?x)
      (\S*/)?(python|pypy)\S*\ (-[WX]\ \S+\ |-(?![cm])\S+\ )*   # and no launcher that is written in Python
      ((-m\ ?|\S*/)coverage\S*\ run\ (\S+\ )*?)?(-m\ ?(unittest|nose2)|\S*manage\.py\ test)(\ |$)
    | \S*\.test\ (\S+\ )*-test\.                   # Go
    | \S*/deps/\w+-[0-9a-f]{16}(\ |$)              # cargo and nextest
    | \S+\ \S*/bats-exec-test[ ]
    | (\S*/)?node\ ((-\S+\ )*(--test|\S*/(jest|vitest|mocha)(\.m?js)?)|\(vitest.*)(\ |$)
    | (\S*/)?python\S*\ (-\S+\ )*(\S*/gate|-m\ hermetic_gate)[ ]   # an inner gate judges its own runners
    """


def is_part_of_a_test(processes: Processes, pid: int) -> bool:
    if processes.owner(pid, time.monotonic()).name != SESSION:
        return True
    # For the tests of a runner that no adapter follows.
    ancestors = list(processes.lineage(pid))[1:]
    return any(_runs_tests(processes, each, processes.argv(each)) for each in ancestors)


def _runs_tests(processes: Processes, pid: int, argv: Sequence[str]) -> bool:
    if re.match(_RUNS_TESTS, " ".join(argv)):
        return True
    script = next((word for word in argv[1:] if not word.startswith("-")), "")
    if not script.endswith(".py"):
        return False
    place = f"root{script}" if os.path.isabs(script) else f"cwd/{script}"
    return re.search(r"^\s*unittest\.main\(", processes.read(pid, place), re.MULTILINE) is not None
