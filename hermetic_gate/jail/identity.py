"""The caller keeps their own ids in the jail, and gains nothing."""

import os
import re
from pathlib import Path

from hermetic_gate.jail import host
from hermetic_gate.linux import libc


def capabilities(which: str) -> int:
    """One of this process's sets as a bit mask: CapEff or CapBnd."""
    match = re.search(rf"^{which}:\s*(\w+)", host.read("/proc/self/status"), re.MULTILINE)
    return int(match[1], 16) if match else 0


def write_id_maps(pid: int) -> None:
    """From outside, because only there may root map every id; with fewer, chown and setuid would fail."""
    needed = 1 << libc.CAP_SETUID | 1 << libc.CAP_SETGID
    maps_all = os.geteuid() == 0 and capabilities("CapEff") & needed == needed
    process = Path("/proc", str(pid))
    if not maps_all:
        (process / "setgroups").write_text("deny")
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = [line.split()[::2] for line in host.read(f"/proc/self/{name}").splitlines()]
        chosen = ranges if maps_all else [[str(own), "1"]]
        (process / name).write_text("".join(f"{first} {first} {count}\n" for first, count in chosen))


def limit_capabilities(callers_bounding_set: int) -> None:
    """A plain user loses every capability at exec. Root keeps what it had, less the right to undo mounts."""
    allowed = callers_bounding_set & ~(1 << libc.CAP_SYS_ADMIN)
    unwanted = capabilities("CapBnd") & ~allowed
    for capability in range(unwanted.bit_length()):
        if unwanted >> capability & 1:
            libc.prctl(libc.PR_CAPBSET_DROP, capability)
