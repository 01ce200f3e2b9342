"""How many threads libtest takes by default. gate passes the number on, since owners follow from it."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from hermetic_gate.jail import host

_CGROUPS = PurePath("/sys/fs/cgroup")


def default_threads(cpus: Sequence[int] | None) -> int:
    limits = [len(cpus or os.sched_getaffinity(0))]
    for line in host.read("/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePath(path.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:
                limits += _cpus(host.read(str(_CGROUPS / each / "cpu.max")))
            elif "cpu" in controllers.split(","):
                files = (_CGROUPS / "cpu" / each / f"cpu.cfs_{name}_us" for name in ("quota", "period"))
                limits += _cpus(" ".join(host.read(str(file)) for file in files))
    return max(1, min(limits))


def _cpus(quota_and_period: str) -> list[int]:
    numbers = [int(word) for word in quota_and_period.split() if word.isdigit()]
    return [numbers[0] // numbers[1]] if len(numbers) == 2 else []
