"""The system calls that the harness needs. They share no code with gate, which they put to the test."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

_libc = ctypes.CDLL(None, use_errno=True)


def call(name, *arguments):
    if getattr(_libc, name)(*arguments) == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")


def mount(source, target, kind="", flags=0, options=""):
    paths = map(os.fsencode, (source, target, kind))
    call("mount", *paths, ctypes.c_ulong(flags), options.encode())


def bind(source, target):
    mount(source, target, flags=MS_BIND | MS_REC)


def mapped_ranges(id_map):
    """The ids that exist in this user namespace, from `uid_map` or `gid_map`."""
    rows = (map(int, line.split()) for line in Path("/proc/self", id_map).read_text().splitlines())
    return [range(first, first + count) for first, _, count in rows]


def isolate():
    """Move into new user, mount and network namespaces, keeping every id, with only a loopback."""
    _unshare_keeping_ids(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET)
    mount("", "/", flags=MS_REC | MS_PRIVATE)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def join(pid):
    """Enter the namespaces that another process made with `isolate`."""
    handles = [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in ("user", "net", "mnt")]
    for handle in handles:
        call("setns", handle, 0)
        os.close(handle)


def _unshare_keeping_ids(flags):
    # Only a process that stays outside may map more than one id, hence the child.
    maps = _identity_maps()
    unshared, announce = os.pipe()
    if (mapper := os.fork()) == 0:
        status = 1
        try:
            os.close(announce)
            if os.read(unshared, 1):
                for name, text in maps.items():
                    Path(f"/proc/{os.getppid()}/{name}").write_text(text)
                status = 0
        finally:
            os._exit(status)
    try:
        call("unshare", flags)
        os.write(announce, b".")
    finally:
        os.close(unshared)
        os.close(announce)
        _, status = os.waitpid(mapper, 0)
    if status != 0:
        raise PermissionError("cannot write the id maps")


def _identity_maps():
    uid, gid = os.getuid(), os.getgid()
    if uid != 0:
        return {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
    return {
        name: "".join(f"{ids.start} {ids.start} {len(ids)}\n" for ids in mapped_ranges(name))
        for name in ("uid_map", "gid_map")
    }
