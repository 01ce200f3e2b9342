"""refuse.py namespaces|mounts COMMAND...: become COMMAND, under a seccomp filter that refuses them."""

import ctypes
import errno
import os
import struct
import sys

import kernel

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
LOAD, JUMP_IF_EQUAL, JUMP_IF_SET, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x00050000
NUMBER, FIRST_ARGUMENT = 0, 16  # offsets in struct seccomp_data

UNSHARE, CLONE, MOUNT = {"x86_64": (272, 56, 165), "aarch64": (97, 220, 40)}[os.uname().machine]
CLONE3 = 435
MOUNT_API = (428, 429, 430, 432, 442)  # open_tree, move_mount, fsopen, fsmount, mount_setattr


def fail(number, error):
    return [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL | error)]


def namespaces():
    """What a container's default profile does."""
    return [
        *fail(UNSHARE, errno.EPERM),
        *fail(CLONE3, errno.ENOSYS),
        (JUMP_IF_EQUAL, 0, 3, CLONE),
        (LOAD, 0, 0, FIRST_ARGUMENT),
        (JUMP_IF_SET, 0, 1, kernel.CLONE_NEWUSER),
        (RETURN, 0, 0, FAIL | errno.EPERM),
    ]


def mounts():
    """What AppArmor's restriction looks like: a namespace can be made, but not used."""
    return [step for number in (MOUNT, *MOUNT_API) for step in fail(number, errno.EACCES)]


def main(what, *command):
    rules = {"namespaces": namespaces, "mounts": mounts}[what]()
    steps = [(LOAD, 0, 0, NUMBER), *rules, (RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    kernel.call("prctl", PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    kernel.call("prctl", PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), program)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
