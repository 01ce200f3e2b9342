"""Refuse whatever reaches the border."""

import contextlib
import functools
import socket
from collections.abc import Mapping

from hermetic_gate.egress import packets
from hermetic_gate.loop import Loop


class Border(contextlib.ExitStack):
    def __init__(self, loop: Loop, fds: Mapping[str, int]) -> None:
        super().__init__()
        self._sockets = {}
        for name in fds.keys() & {"tcp", "dns", "udp", "raw4", "raw6"}:
            self._sockets[name] = sock = socket.socket(fileno=fds[name])
            self.callback(sock.detach)
            if not name.startswith("raw"):
                loop.watch(sock, functools.partial(self._refuse, sock))
                self.callback(loop.forget, sock)

    def _refuse(self, tap: socket.socket) -> None:
        if packet := packets.parse(tap.recv(2048)):
            raw = self._sockets["raw4" if packet.family == socket.AF_INET else "raw6"]
            with contextlib.suppress(OSError):
                raw.sendto(packets.refusal(packet), (packet.sender, 0))
