"""The numbers of the system calls that gate explains or watches."""

import os

# x86-64, then AArch64, which lacks the oldest forms.
_NUMBERS = {
    "read": (0, 63),
    "write": (1, 64),
    "open": (2, None),
    "poll": (7, None),
    "readv": (19, 65),
    "writev": (20, 66),
    "select": (23, None),
    "pause": (34, None),
    "nanosleep": (35, 101),
    "connect": (42, 203),
    "accept": (43, 202),
    "sendto": (44, 206),
    "recvfrom": (45, 207),
    "sendmsg": (46, 211),
    "recvmsg": (47, 212),
    "wait4": (61, 260),
    "fcntl": (72, 25),
    "flock": (73, 32),
    "rt_sigtimedwait": (128, 137),
    "rt_sigsuspend": (130, 133),
    "futex": (202, 98),
    "clock_nanosleep": (230, 115),
    "epoll_wait": (232, None),
    "waitid": (247, 95),
    "openat": (257, 56),
    "pselect6": (270, 72),
    "ppoll": (271, 73),
    "epoll_pwait": (281, 22),
    "accept4": (288, 242),
    "epoll_pwait2": (441, 441),
}
_COLUMN = {"x86_64": 0, "aarch64": 1}.get(os.uname().machine)

NUMBER = {
    name: number
    for name, row in _NUMBERS.items()
    if _COLUMN is not None and (number := row[_COLUMN]) is not None
}
NAME = {number: name for name, number in NUMBER.items()}
