"""The connection to gate: lines of JSON over a Unix socket.

Tests patch sockets, clocks and `os`, close every descriptor, and fork. So this holds its own references
to the primitives, checks its descriptor before each use, and stays silent in a forked child.
"""

from __future__ import annotations

import _socket
import contextlib
import fcntl
import json
import os
import posix
import threading
import time
from collections.abc import Iterator
from typing import Any

HIGH_DESCRIPTOR = 200  # out of the way of tests that expect the next free number
_LONGEST_ADDRESS = 100


@contextlib.contextmanager
def short_address(path: str) -> Iterator[str]:
    """A name for a socket's path that fits in a socket address."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield path
        return
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(path)}"
    finally:
        os.close(folder)


class Link:
    def __init__(self, path: str, session: int | None) -> None:
        self.session = session
        self.is_worker = session is not None
        self.welcome: dict[str, Any] = {}
        self._path = path
        self._fd = -1
        self._identity = (0, 0)
        self._pid = 0
        self._unread = b""
        self._is_connecting = False  # which the audit hook would report, through this very link
        self._lock = threading.RLock()  # a test's threads report what they dial
        self._read, self._write, self._fstat, self._getpid = (
            posix.read,
            posix.write,
            posix.fstat,
            posix.getpid,
        )
        self._socket, self._now = _socket.socket, time.monotonic
        self._encode, self._decode = json.JSONEncoder().encode, json.JSONDecoder().decode

    @property
    def is_open(self) -> bool:
        return self._pid == self._getpid()

    def open(self, **facts: object) -> None:
        """Introduce this process. If gate cannot be reached, the link stays closed and the suite goes on."""
        self._pid, self._fd, self.welcome = self._getpid(), -1, {}
        self.welcome = self.ask("hello", pid=self._pid, session=self.session, **facts)
        self.session = self.welcome.get("session")

    def send(self, event: str, **fields: object) -> None:
        if not self.is_open or self._is_connecting:
            return
        try:
            with self._lock:
                if not self._holds_socket():
                    self._is_connecting = True
                    self._connect()
                    self._is_connecting = False
                self._write_line({"event": event, "time": self._now(), **fields})
        except OSError:
            self._pid = 0

    def ask(self, event: str, **fields: object) -> dict[str, Any]:
        self.send(event, **fields)
        while self.is_open and b"\n" not in self._unread:
            try:
                data = self._read(self._fd, 1 << 20)
            except OSError:
                data = b""
            self._unread += data
            self._pid = self._pid if data else 0
        line, _, self._unread = self._unread.partition(b"\n")
        answer: dict[str, Any] = self._decode(line.decode()) if self.is_open else {}
        return answer

    def tell_of_fork(self, test_id: str) -> None:
        """A forked child's one word, on a connection of its own, when it returns from a test into pytest."""
        if self._pid and not self.is_open:
            own = Link(self._path, None)
            self._pid, own._pid = 0, self._getpid()
            own.send("forked", id=test_id)
            own.close(exits=False)

    def close(self, exits: bool) -> None:
        self.send("goodbye", exits=exits)
        if self._holds_socket():
            posix.close(self._fd)
        self._pid = 0

    def _holds_socket(self) -> bool:
        try:
            status = self._fstat(self._fd)
        except OSError:
            return False
        return (status.st_dev, status.st_ino) == self._identity

    def _connect(self) -> None:
        sock = self._socket(_socket.AF_UNIX)
        try:
            sock.setblocking(True)  # whatever the default timeout
            with short_address(self._path) as address:
                sock.connect(address)
            try:
                self._fd = fcntl.fcntl(sock.fileno(), fcntl.F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR)
            except OSError:
                self._fd = sock.detach()
        finally:
            sock.close()
        status = self._fstat(self._fd)
        self._identity, self._unread = (status.st_dev, status.st_ino), b""
        if self.welcome:
            self._write_line({"event": "again", "runner": self.welcome["runner"]})

    def _write_line(self, record: dict[str, object]) -> None:
        data = (self._encode(record) + "\n").encode()
        while data:
            data = data[self._write(self._fd, data) :]
