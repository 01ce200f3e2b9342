"""Files that grow during a run, in a folder that the command can delete and on a disk that can fill up."""

import collections
import os
import shutil
import threading
from pathlib import Path

from hermetic_gate.project.own_files import Mark, Receipt, is_at

HEAD_BYTES = 24 << 20
TAIL_BYTES = 8 << 20


class KeptFile:
    """An append-only file that can be put back at its path from its descriptor."""

    def __init__(self, path: Path, receipt: Receipt, keeps_backlog: bool) -> None:
        """The path must be free."""
        self._path = path
        self._receipt = receipt
        self._mark = Mark()
        self._keeps_backlog = keeps_backlog
        self._backlog = bytearray()
        self._error: OSError | None = None
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)
        receipt.note(path.name, self._mark)

    def append(self, data: bytes) -> None:
        self._backlog += data
        try:
            while self._backlog:
                count = os.write(self.fd, self._backlog)
                self._mark = self._mark.after(self._backlog[:count])
                self._receipt.note(self._path.name, self._mark)
                del self._backlog[:count]
            self._error = None if self._keeps_backlog else self._error
        except OSError as error:
            self._error = error
            if not self._keeps_backlog:
                self._backlog.clear()

    def is_in_place(self) -> bool:
        return is_at(self.fd, self._path)

    def restore(self) -> None:
        """Raises OSError if anything is missing from the file, or if another has its path."""
        self.append(b"")
        if self._error:
            raise self._error
        if self.is_in_place():
            return
        with open(self.fd, "rb", closefd=False) as old, self._path.open("xb") as new:
            old.seek(0)
            shutil.copyfileobj(old, new)
        os.close(self.fd)
        self.fd = os.open(self._path, os.O_RDWR | os.O_APPEND)

    def close(self) -> None:
        os.close(self.fd)


class OutputLog:
    """The start and the end of the command's output. Safe from several threads."""

    def __init__(self, path: Path, receipt: Receipt) -> None:
        self._file = KeptFile(path, receipt, keeps_backlog=False)
        self._lock = threading.Lock()
        self._room = HEAD_BYTES
        self._tail: collections.deque[bytearray] = collections.deque()
        self._tail_bytes = 0
        self._dropped = 0

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._room:
                head, data = data[: self._room], data[self._room :]
                self._room -= len(head)
                self._file.append(head)
            if data:
                self._keep_in_tail(data)

    def is_in_place(self) -> bool:
        return self._file.is_in_place()

    def finish(self) -> None:
        """Raises OSError if the disk would not take it all."""
        with self._lock:
            if self._dropped:
                self._file.append(f"\n[gate: {self._dropped:,} bytes of output are left out here]\n".encode())
            while self._tail:
                self._file.append(bytes(self._tail.popleft()))
            self._tail_bytes = self._dropped = 0
            self._file.restore()

    def close(self) -> None:
        self._file.close()

    def _keep_in_tail(self, data: bytes) -> None:
        if not self._tail or len(self._tail[-1]) >= 1 << 16:
            self._tail.append(bytearray())
        self._tail[-1] += data
        self._tail_bytes += len(data)
        while self._tail_bytes > TAIL_BYTES:
            size = len(self._tail.popleft())
            self._tail_bytes -= size
            self._dropped += size
