"""Let a worker in a further jail reach a server that a plugin or a conftest has started in the controller."""

from __future__ import annotations

import contextlib
import socket
import threading

from .gateways import knock
from .ports import Listening

_CHUNK = 1 << 16


def forward(door: str, place: Listening) -> None:
    """Until this process ends. Where the jail has a server of its own on that port, it keeps it."""
    with contextlib.suppress(OSError), knock(door) as porter:
        porter.sendall(b"6" if ":" in place.host else b"4")
        for fd in socket.recv_fds(porter, 1, 1)[1]:
            listener = socket.socket(fileno=fd)
            listener.set_inheritable(False)
            listener.settimeout(None)
            try:
                listener.bind(place)
                listener.listen()
            except OSError:
                listener.close()
                return
            threading.Thread(target=_accept, args=(listener, place), daemon=True).start()


def _accept(listener: socket.socket, place: Listening) -> None:
    while True:
        threading.Thread(target=_relay, args=(listener.accept()[0], place), daemon=True).start()


def _relay(client: socket.socket, place: Listening) -> None:
    with contextlib.suppress(OSError), client, socket.create_connection(place) as server:
        for end in (client, server):
            end.settimeout(None)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=_pour, args=(server, client), daemon=True)
        answers.start()
        _pour(client, server)
        answers.join()


def _pour(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(_CHUNK):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
