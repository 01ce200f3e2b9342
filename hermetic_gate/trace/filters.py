"""The seccomp filter: which calls stop for the tracer. All others run at full speed."""

import errno
import os
from collections.abc import Collection

from hermetic_gate.linux import bpf, libc, syscalls
from hermetic_gate.linux.bpf import Op, Program

OPENS = {"open": (None, 0, 1), "openat": (0, 1, 2)}  # the places of its folder, path and flags
CHANGES = {  # the places of the folder and path of each thing that it changes
    **dict.fromkeys(("creat", "mkdir", "rmdir", "unlink", "truncate"), ((None, 0),)),
    **dict.fromkeys(("mkdirat", "unlinkat"), ((0, 1),)),
    **dict.fromkeys(("renameat", "renameat2"), ((0, 1), (2, 3))),
    "rename": ((None, 0), (None, 1)),
}
WALL_CLOCKS = {
    0: "CLOCK_REALTIME",
    5: "CLOCK_REALTIME",
    8: "CLOCK_REALTIME",
    11: "CLOCK_TAI",
}  # with its variants
SENDS = ("connect", "sendto", "sendmsg", "sendmmsg")

_ALLOW, _TRACE, _ERRNO = 0x7FFF0000, 0x7FF00000, 0x00050000
_NUMBER, _ARCHITECTURE = 0, 4


def _argument(place: int, high: bool = False) -> Op:
    return Op(bpf.LD_W, 16 + 8 * place + 4 * high)


def build(watched: Collection[str], denies_egress: bool) -> Program:
    rules: dict[str, Program] = {"ptrace": []}  # each rule ends by falling through to "trace"
    if "clock" in watched:
        # Not the monotonic clocks: Python reads one for every lock, and so for every line that it prints.
        is_wanted = [
            _argument(0),
            *(Op(bpf.JEQ, each, yes="trace") for each in WALL_CLOCKS),
            Op(bpf.RET, _ALLOW),
        ]
        rules |= {"time": [], "gettimeofday": [], "clock_gettime": is_wanted}
    if "rand" in watched:
        # glibc's malloc asks for these 8 bytes in nearly every process.
        rules["getrandom"] = [
            _argument(1),
            Op(bpf.JEQ, 8, no="trace"),
            _argument(2),
            Op(bpf.JEQ, os.GRND_NONBLOCK, yes="allow"),
        ]
        no_device = os.O_DIRECTORY | os.O_WRONLY | os.O_CREAT | os.O_PATH
        rules |= {
            name: [_argument(flags), Op(bpf.JSET, no_device, yes="allow")]
            for name, (_, _, flags) in OPENS.items()
        }
    if "fs" in watched:
        rules |= {name: [] for name in (*OPENS, *CHANGES)}
    if denies_egress:
        rules |= {name: [] for name in SENDS}
        rules["sendto"] = [
            _argument(4),
            Op(bpf.JEQ, 0, no="trace"),
            _argument(4, high=True),
            Op(bpf.JEQ, 0, yes="allow"),
        ]
        rules["io_uring_setup"] = [Op(bpf.RET, _ERRNO | errno.ENOSYS)]  # its connects pass no filter
        # The addresses of a process that is not dumpable could not be read, so that request does nothing.
        rules["prctl"] = [_argument(0), Op(bpf.JEQ, libc.PR_SET_DUMPABLE, no="allow"), Op(bpf.RET, _ERRNO)]

    names = [name for name in rules if name in syscalls.NUMBER]
    return [
        Op(bpf.LD_W, _ARCHITECTURE),
        Op(bpf.JEQ, syscalls.ARCHITECTURE, no="allow"),
        Op(bpf.LD_W, _NUMBER),
        *(Op(bpf.JEQ, syscalls.NUMBER[name], yes=name) for name in names),
        Op(bpf.RET, _ALLOW),
        *(line for name in names for line in (name, *rules[name], Op(bpf.RET, _TRACE))),
        "trace",
        Op(bpf.RET, _TRACE),
        "allow",
        Op(bpf.RET, _ALLOW),
    ]
