"""One test's machine: user, network and mount namespaces with no way out."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness.accounts import Account
from harness.servers import Server
from harness.tools import PROGRAMS, PYTHON, REPOSITORY
from harness.waiting import PATIENCE

# Reserved for documentation, so they are nobody's even if a packet did get out.
IPV4 = "203.0.113.10"
IPV6 = "2001:db8:7e57::10"


class Lab(ExitStack):
    """`folder` and `home` have the same paths for the test; mounts are seen only in the lab."""

    def __init__(self, folder: Path, account: Account):
        super().__init__()
        self.folder = folder
        self.account = account
        self.home = folder / "home"
        self.home.mkdir()
        self._hosts = "127.0.0.1 localhost\n::1 localhost\n"

    def __enter__(self) -> "Lab":
        try:
            self._start_keeper()
            self._furnish()
        except BaseException:
            self.close()
            raise
        return self

    def command(self, *argv, cwd: Path) -> list[str]:
        """A command line that becomes `argv`, with the same pid, in the lab and as the account."""
        enter = [PYTHON, "-BES", PROGRAMS / "enter.py", self._keeper.pid, self.account.uid, self.account.gid]
        return [str(word) for word in (*enter, cwd, *argv)]

    def serve(self, address: str = IPV4, port: int = 0, *, name: str | None = None, handler=None) -> Server:
        """Start a TCP server, with a `socketserver` handler if given, and a name in /etc/hosts."""
        if name:
            self.add_host(address, name)
        return self._serve(self.bound_socket(address, port), handler)

    def serve_unix(self, path: Path | str, handler=None) -> Server:
        """Start a server on a Unix socket that anyone may use. A leading NUL makes it abstract."""
        server = self._serve(self._ask("bound_socket", socket.AF_UNIX, socket.SOCK_STREAM, path), handler)
        if not str(path).startswith("\0"):
            self.view(path).chmod(0o777)
        return server

    def bound_socket(self, address: str, port: int = 0, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """Give the lab an address, and bind a socket to it."""
        if address not in ("127.0.0.1", "::1"):
            self._ask("add_address", address)
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return self.enter_context(self._ask("bound_socket", family, kind, [address, port]))

    def add_host(self, address: str, name: str) -> None:
        self._hosts += f"{address} {name}\n"
        self.replace("/etc/hosts", self._hosts)

    def replace(self, path: Path | str, text: str) -> None:
        """Cover an existing file with one that holds the text."""
        handle, name = tempfile.mkstemp(prefix="file-", dir=self.folder)
        with open(handle, "w") as file:
            file.write(text)
        os.chmod(name, 0o644)
        self.bind(name, path)

    def bind(self, source: Path | str, target: Path | str) -> None:
        self._ask("bind", source, target)

    def tmpfs(self, target: Path | str, size: str | None = None) -> None:
        """Cover a folder with an empty one. One with a size is a small disk that anyone may write to."""
        self._ask("tmpfs", target, *([f"mode=0777,size={size}"] if size else []))

    def write(self, path: Path | str, text: str) -> None:
        """Write as the lab's administrator: in a `tmpfs`, or to a setting of the lab's namespaces."""
        self._ask("write", path, text)

    def reveal(self, folder: Path | str) -> None:
        """Let the plain user reach a folder that lies in a closed one, such as root's home."""
        if self.account.uid != os.getuid():
            self._ask("reveal", Path(folder).resolve())

    def view(self, path: Path | str) -> Path:
        """A path by which the test reaches what the lab has at `path`."""
        return Path(f"/proc/{self._keeper.pid}/root{path}")

    def _start_keeper(self) -> None:
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._channel.settimeout(PATIENCE)
        with theirs:
            keeper = subprocess.Popen([PYTHON, "-BE", PROGRAMS / "keeper.py"], stdin=theirs, cwd="/")
        self._keeper = self.enter_context(keeper)
        self.enter_context(self._channel)  # closed first, which ends the keeper
        self._ask("isolate")

    def _furnish(self) -> None:
        for folder in (sys.base_prefix, sys.prefix, REPOSITORY / "hermetic_gate", PROGRAMS):
            self.reveal(folder)
        accounts = dict.fromkeys([Account("root", 0, 0), self.account])
        homes = {account: self.home if account == self.account else "/nonexistent" for account in accounts}
        users = "".join(f"{a.name}:x:{a.uid}:{a.gid}::{homes[a]}:/bin/sh\n" for a in accounts)
        self.replace("/etc/passwd", users + "nobody:x:65534:65534::/nonexistent:/bin/false\n")
        self.replace("/etc/group", "".join(f"{a.name}:x:{a.gid}:\n" for a in accounts))
        self.add_host("127.0.1.1", socket.gethostname())
        if os.path.exists("/etc/resolv.conf"):
            self.replace("/etc/resolv.conf", "nameserver 127.0.0.1\n")

    def _serve(self, listener: socket.socket, handler) -> Server:
        server = Server(listener, handler)
        self.callback(server.close)
        return server

    def _ask(self, *request) -> socket.socket | None:
        self._channel.send(json.dumps(request, default=str).encode())
        answer, handles, _, _ = socket.recv_fds(self._channel, 4096, 1, socket.MSG_CMSG_CLOEXEC)
        if answer != b"ok":
            raise RuntimeError(f"the lab could not {request}: {answer.decode() or 'its keeper died'}")
        return socket.socket(fileno=handles[0]) if handles else None
