"""Keep the processors busy, for the condition `timing=load:N`."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence

# It ends even if gate is killed.
_SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): pass"


@contextlib.contextmanager
def busy_processes(count: int, cpus: Sequence[int] | None) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            # A session of its own is what the scheduler shares the time out by, and Ctrl-C does not reach it.
            argv = [sys.executable, "-ISc", _SPIN, str(os.getpid())]
            process = stack.enter_context(subprocess.Popen(argv, start_new_session=True))
            stack.callback(process.kill)
            if cpus:
                os.sched_setaffinity(process.pid, cpus)
        yield
