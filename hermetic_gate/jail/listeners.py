"""Who listens where in the command's network. It is read from /proc, so no server gets a connection for it."""

import os
import socket
from collections.abc import Iterable, Sequence
from pathlib import Path

from hermetic_gate.jail.processes import Processes
from hermetic_gate.model.services import Port, Socket

_TCP_LISTEN, _ACCEPTS_CONNECTIONS = "0A", 0x10000


class Listeners:
    def __init__(self, processes: Processes, folder: Path, home: str) -> None:
        """A socket's path may start from the folder, or with ~/ from the home."""
        self._processes = processes
        self._folder = folder
        self._home = home
        self._has_tables = bool(processes.read(processes.init, "net/unix"))

    def is_taken(self, place: Port | Socket) -> bool:
        """By anybody."""
        if not self._has_tables:
            return self._answers(place)
        if isinstance(place, Port):
            return place in self._ports([self._processes.init]).values()
        names = [name for name in self._names([self._processes.init]).values() if name.startswith("/")]
        return self._locate(place) in map(os.path.realpath, names)

    def is_held(self, place: Port | Socket, pids: Sequence[int]) -> bool:
        """By these processes. A port must be theirs alone, or a test might reach another server on it."""
        if not self._has_tables:
            return self._answers(place)
        if isinstance(place, Socket):
            return Socket(self._locate(place)) in self.held_by(pids)
        listening = {inode for inode, port in self._ports(pids).items() if port == place}
        return bool(listening) and listening <= self._sockets_of(pids).keys()

    def held_by(self, pids: Sequence[int]) -> set[Port | Socket]:
        ports, names = self._ports(pids), self._names(pids)
        places = set[Port | Socket]()
        for inode, pid in self._sockets_of(pids).items():
            if inode in ports:
                places.add(ports[inode])
            elif inode in names and names[inode].startswith("@"):
                places.add(Socket(names[inode]))
            elif inode in names:  # a daemon leaves its folder, perhaps after it has bound a relative name
                for folder in (self._folder, self._processes.link(pid, "cwd") or self._folder):
                    places.add(Socket(os.path.realpath(os.path.join(folder, names[inode]))))
        return places

    def _locate(self, place: Socket) -> str:
        if place.path.startswith("@"):  # an abstract name
            return place.path
        path = self._home + place.path[1:] if place.path.startswith("~/") else place.path
        return os.path.realpath(self._folder / path)

    def _sockets_of(self, pids: Iterable[int]) -> dict[int, int]:
        return {inode: pid for pid in pids for _, inode in self._processes.inodes(pid, "socket")}

    def _ports(self, pids: Sequence[int]) -> dict[int, Port]:
        """By inode."""
        rows = [line.split() for table in ("tcp", "tcp6") for line in self._table(table, pids)]
        listening = (row for row in rows if row[3] == _TCP_LISTEN)
        return {int(row[9]): Port(int(row[1].rpartition(":")[2], 16)) for row in listening}

    def _names(self, pids: Sequence[int]) -> dict[int, str]:
        """Of Unix sockets, by inode."""
        rows = [line.split(None, 7) for line in self._table("unix", pids)]
        named = (row for row in rows if len(row) == 8 and row[6].isdigit())
        return {int(row[6]): row[7] for row in named if int(row[3], 16) & _ACCEPTS_CONNECTIONS}

    def _table(self, name: str, pids: Sequence[int]) -> list[str]:
        """Of the network that these processes are in."""
        tables = (self._processes.read(pid, f"net/{name}") for pid in pids)
        return next(filter(None, tables), "").splitlines()[1:]

    def _answers(self, place: Port | Socket) -> bool:
        """Where there is no /proc there is no jail, so gate is in the command's network."""
        try:
            if isinstance(place, Port):
                socket.create_connection(("localhost", place.number), timeout=1).close()
            else:
                with socket.socket(socket.AF_UNIX) as sock:
                    sock.settimeout(1)
                    sock.connect(self._locate(place))
        except OSError:
            return False
        return True
