"""Make a lab's namespaces, and change them on request until the socket on standard input closes."""

import json
import os
import socket
import stat
from pathlib import Path

import kernel

IFA_F_NODAD = 2  # without it, a new IPv6 address cannot be bound at once

# For each closed folder that `reveal` has covered, a way to what lies beneath.
covered: dict[Path, Path] = {}


def tmpfs(target, options="mode=755"):
    kernel.mount("tmpfs", target, "tmpfs", options=options)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def reveal(folder):
    """Replace a closed ancestor of the folder with an open one that holds only what was revealed."""
    folder = Path(folder)
    for ancestor in reversed(folder.parents):
        if ancestor not in covered and not ancestor.stat().st_mode & stat.S_IXOTH:
            covered[ancestor] = Path(f"/proc/self/fd/{os.open(ancestor, os.O_PATH)}")
            tmpfs(ancestor)
        if ancestor in covered:
            folder.mkdir(parents=True, exist_ok=True)
            kernel.bind(covered[ancestor] / folder.relative_to(ancestor), folder)
            return


def add_address(address):
    from pyroute2 import IPRoute  # slow to import, and most labs have no server

    with IPRoute() as netlink:
        (loopback,) = netlink.link_lookup(ifname="lo")
        length = 128 if ":" in address else 32
        netlink.addr("replace", index=loopback, address=address, prefixlen=length, flags=IFA_F_NODAD)


def bound_socket(family, kind, address):
    made = socket.socket(family, kind)
    made.bind(address if isinstance(address, str) else tuple(address))
    return made


REQUESTS = {
    "isolate": kernel.isolate,
    "bind": kernel.bind,
    "tmpfs": tmpfs,
    "write": write,
    "reveal": reveal,
    "add_address": add_address,
    "bound_socket": bound_socket,
}


def main():
    os.umask(0o022)
    channel = socket.socket(fileno=0)
    while message := channel.recv(1 << 16):
        name, *arguments = json.loads(message)
        try:
            made = REQUESTS[name](*arguments)
        except OSError as error:
            channel.send(str(error).encode())
        else:
            socket.send_fds(channel, [b"ok"], [made.fileno()] if made else [])
            if made:
                made.close()


if __name__ == "__main__":
    main()
