"""gate's end of the plugin's connections: lines of JSON over a Unix socket."""

import contextlib
import functools
import json
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hermetic_gate.loop import Loop
from hermetic_gate.model.events import read_record
from hermetic_gate.plugin.link import short_address

_CHUNK = 1 << 18
_LONGEST_LINE = 1 << 28


class Connection:
    def __init__(self, loop: Loop, sock: socket.socket) -> None:
        self.socket = sock
        self.unread = bytearray()
        self._loop = loop
        self._unsent = bytearray()
        self.on_readable: Callable[[], None] | None = None
        self.can_wait = False  # it seldom asks anything, so what it says is read in batches

    def reply(self, **fields: object) -> None:
        self._unsent += json.dumps(fields).encode() + b"\n"
        self._flush()

    def _flush(self) -> None:
        try:
            del self._unsent[: self.socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # the reading side finds out
            self._unsent.clear()
        if self.socket.fileno() >= 0:
            self._loop.watch(self.socket, self.on_readable, self._flush if self._unsent else None)


class Wire:
    def __init__(
        self,
        loop: Loop,
        path: Path,
        on_message: Callable[[Connection, dict[str, Any]], None],
    ) -> None:
        self._loop = loop
        self._on_message = on_message
        self._connections: list[Connection] = []
        self._listener = socket.socket(socket.AF_UNIX)
        with short_address(str(path)) as address:
            self._listener.bind(address)
        path.chmod(0o777)  # a suite that starts as root may run pytest as someone else
        self._listener.listen(128)
        self._listener.setblocking(False)
        loop.watch(self._listener, self.accept)

    def drain(self) -> None:
        """Handle everything that has been sent so far."""
        for connection in list(self._connections):
            while self._read(connection):
                pass

    def close(self) -> None:
        self.accept()
        for sock in (self._listener, *(connection.socket for connection in self._connections)):
            self._loop.forget(sock)
            sock.close()
        self._connections.clear()

    def accept(self) -> None:
        """Like `drain`, for new connections too."""
        self.drain()  # a runner that connects again said those things first
        with contextlib.suppress(OSError):
            while True:
                connection = Connection(self._loop, self._listener.accept()[0])
                connection.socket.setblocking(False)
                connection.on_readable = functools.partial(self._on_readable, connection)
                self._loop.watch(connection.socket, connection.on_readable)
                self._connections.append(connection)
        self.drain()

    def _on_readable(self, connection: Connection) -> None:
        if self._read(connection) and connection.can_wait:
            self._loop.rest(connection.socket)

    def _read(self, connection: Connection) -> bool:
        """Returns whether there may be more."""
        if connection not in self._connections:
            return False
        try:
            data = connection.socket.recv(_CHUNK)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data or len(connection.unread) > _LONGEST_LINE:
            self._connections.remove(connection)
            self._loop.forget(connection.socket)
            connection.socket.close()
            return False
        connection.unread += data
        if b"\n" in data:
            *lines, connection.unread = connection.unread.split(b"\n")
            for line in lines:
                # A test may write anything to any descriptor. What it garbles shows up as a missing result.
                with contextlib.suppress(ValueError, KeyError):
                    self._on_message(connection, read_record(bytes(line)))
        return True
