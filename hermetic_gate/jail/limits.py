"""What the command's process inherits from the kernel."""

import os
import resource
from collections.abc import Sequence
from typing import NamedTuple

FILE_LIMIT = resource.getrlimit(resource.RLIMIT_NOFILE)  # the caller's, before gate raises its own


class Limits(NamedTuple):
    """By default, the caller's."""

    umask: int | None = None
    cpus: Sequence[int] | None = None
    open_files: tuple[int, int] = FILE_LIMIT

    def apply(self) -> None:
        if self.umask is not None:
            os.umask(self.umask)
        if self.cpus is not None:
            os.sched_setaffinity(0, self.cpus)
        resource.setrlimit(resource.RLIMIT_NOFILE, self.open_files)
