"""What each thread of a process is blocked on."""

import contextlib
import os
import re
import select
import struct
from typing import NamedTuple

from hermetic_gate.jail.processes import Processes
from hermetic_gate.linux import syscalls

_MOST_THREADS, _MOST_DESCRIPTORS = 64, 1024
_READS = ("read", "readv", "recvfrom", "recvmsg")
_WRITES = ("write", "writev", "sendto", "sendmsg")
_CHILD_WAITS = ("wait4", "waitid")
_IMPOSSIBLE = {os.O_RDONLY: select.POLLOUT, os.O_WRONLY: select.POLLIN}  # by access mode
_DOING = {
    **dict.fromkeys(_CHILD_WAITS, "waiting for a child"),
    **dict.fromkeys(("nanosleep", "clock_nanosleep"), "sleeping"),
    **dict.fromkeys(("pause", "rt_sigsuspend", "rt_sigtimedwait"), "waiting for a signal"),
    **dict.fromkeys(("flock", "fcntl"), "waiting for a file lock"),
    **dict.fromkeys(("accept", "accept4"), "waiting for a connection"),
    **dict.fromkeys(("open", "openat"), "opening a file, such as a FIFO with no other end"),
    "futex": "waiting for a lock or another thread",
    "connect": "connecting",
}


class Wait(NamedTuple):
    doing: str  # completes "it is …"
    reads: list[str]  # what the descriptors link to, such as pipe:[123]
    writes: list[str]
    is_for_a_child: bool = False


def waits_of(processes: Processes, pid: int) -> list[Wait]:
    """The main thread's comes first."""
    threads = sorted(map(int, processes.names_in(pid, "task")), key=lambda thread: (thread != pid, thread))
    return [_wait(processes, pid, thread) for thread in threads[:_MOST_THREADS]]


def access_mode(processes: Processes, pid: int, fd: int) -> int:
    flags = re.search(r"^flags:\s*(\d+)", processes.read(pid, f"fdinfo/{fd}"), re.MULTILINE)
    return int(flags[1], 8) & os.O_ACCMODE if flags else os.O_RDONLY


def _wait(processes: Processes, pid: int, thread: int) -> Wait:
    number, *words = processes.read(pid, f"task/{thread}/syscall").split() or ["unknown"]
    if number in ("running", "-1"):
        return Wait("running", [], [])
    name = syscalls.NAME.get(int(number), "") if number.isdigit() else ""
    arguments = [int(word, 16) for word in words]
    if name in _READS + _WRITES:
        watched = [(arguments[0], select.POLLIN if name in _READS else select.POLLOUT)]
    elif "poll" in name or "select" in name:
        watched = _watched(processes, pid, name, arguments)
    else:
        place = processes.read(pid, f"task/{thread}/wchan").strip("0")
        doing = _DOING.get(name) or (f"waiting in the kernel's {place}" if place else "waiting")
        return Wait(doing, [], [], is_for_a_child=name in _CHILD_WAITS)
    reads, writes = (
        [processes.link(pid, f"fd/{fd}") for fd, mask in watched if mask & event]
        for event in (select.POLLIN, select.POLLOUT)
    )
    verbs = [
        f"{verb} {_spell(links)}" for verb, links in (("reading", reads), ("writing to", writes)) if links
    ]
    return Wait(" and ".join(verbs) or "sleeping", reads, writes)


def _watched(processes: Processes, pid: int, call: str, arguments: list[int]) -> list[tuple[int, int]]:
    if call.startswith("epoll"):
        rows = re.findall(r"tfd:\s*(\d+) events:\s*(\w+)", processes.read(pid, f"fdinfo/{arguments[0]}"))
        # Go registers every descriptor in both directions.
        masks = [(int(fd), int(mask, 16)) for fd, mask in rows[:_MOST_DESCRIPTORS]]
        return [(fd, mask & ~_IMPOSSIBLE.get(access_mode(processes, pid, fd), 0)) for fd, mask in masks]
    with contextlib.suppress(OSError, struct.error), open(f"{processes.root}/{pid}/mem", "rb") as memory:
        if "poll" in call:
            table = os.pread(memory.fileno(), 8 * min(arguments[1], _MOST_DESCRIPTORS), arguments[0])
            return [(fd, mask) for fd, mask in struct.iter_unpack("ihxx", table)]
        count, watched = min(arguments[0] & 0xFFFFFFFF, _MOST_DESCRIPTORS), []
        for address, mask in zip(arguments[1:3], (select.POLLIN, select.POLLOUT), strict=True):
            bits = (
                int.from_bytes(os.pread(memory.fileno(), (count + 7) // 8, address), "little")
                if address
                else 0
            )
            watched += [(fd, mask) for fd in range(count) if bits >> fd & 1]
        return watched
    return []


def _spell(links: list[str]) -> str:
    kinds = [
        f"a {link.partition(':')[0]}" if link.startswith(("pipe:", "socket:")) else link for link in links
    ]
    return " or ".join(list(dict.fromkeys(kind or "a file" for kind in kinds))[:3])
