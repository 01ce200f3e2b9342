"""Tell gate what this process is about to dial, start or write, so that a finding can name the line.

The kernel's evidence does not depend on any of this.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from .link import Link
from .ownership import Ownership

_LOCAL = ("", "localhost", "::1", "::", "0.0.0.0")
_THROWN_AWAY = ("/tmp/pytest-of-", "/dev/", "/proc/")
_WRITING = os.O_WRONLY | os.O_RDWR


def audit_hook(link: Link, ownership: Ownership) -> Callable[[str, tuple[Any, ...]], None]:
    root = os.path.join(link.welcome["root"], "")
    standard_library = os.path.dirname(os.__file__)
    getcwd, get_frame = os.getcwd, sys._getframe
    last: list[object] = [None]

    def tell(event: str, **fields: object) -> None:
        if last[0] != (said := (event, fields, ownership.current)):
            last[0] = said
            link.send(event, tag=ownership.current.tag, **fields)

    def location() -> str:
        """The innermost line of the project, or else of a library."""
        frame: FrameType | None = get_frame(1)
        fallback = ""
        while frame is not None:
            path = frame.f_code.co_filename
            if path != __file__ and "/_pytest/" not in path and "/pluggy/" not in path:
                is_library = "-packages/" in path
                if path.startswith(root) and not is_library and "/bin/" not in path[len(root) :]:
                    return f"{path[len(root) :]}:{frame.f_lineno}"
                if is_library or not path.startswith((standard_library, "<")):
                    fallback = fallback or f"{path.rpartition('-packages/')[2]}:{frame.f_lineno}"
            frame = frame.f_back
        return fallback

    def call(kind: str) -> None:
        """For `gate audit`: every line of the project that led here."""
        frame: FrameType | None = get_frame(1) if link.welcome.get("watched") else None
        lines = []
        while frame is not None:
            if frame.f_code.co_filename.startswith(root) and "-packages/" not in frame.f_code.co_filename:
                lines.append(f"{frame.f_code.co_filename[len(root) :]}:{frame.f_lineno}")
            frame = frame.f_back
        if lines:
            tell("call", kind=kind, locations=lines)

    def dial(host: object, port: object = None, *rest: object) -> None:
        call("socket")
        host = host.decode("ascii") if isinstance(host, bytes) else host
        if isinstance(host, str) and host not in _LOCAL and not host.startswith("127."):
            tell(
                "dial",
                host=host,
                port=port if isinstance(port, int) and port > 0 else None,
                location=location(),
            )

    def send(sock: object, address: object) -> None:
        if isinstance(address, tuple):
            dial(*address)

    def spawn(program: Any, *rest: object) -> None:
        call("spawn")
        tell("spawn", program=os.fsdecode(program))

    def write(path: Any, mode: object, flags: int) -> None:
        if flags & _WRITING and not isinstance(path, int):
            path = os.fsdecode(path)
            if not path.startswith(_THROWN_AWAY) and "__pycache__" not in path:
                tell("write", path=path if path.startswith("/") else f"{getcwd()}/{path}")

    handlers: dict[str, Callable[..., None]] = {"subprocess.Popen": spawn, "open": write}
    handlers |= dict.fromkeys(
        ("os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty"), lambda *_: call("spawn")
    )
    handlers |= dict.fromkeys(("socket.__new__", "socket.bind"), lambda *_: call("socket"))
    handlers |= dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname"), dial)
    handlers |= dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), send)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            try:  # noqa: SIM105
                handlers[event](*arguments)
            except Exception:  # it would come out of the suite's own call
                pass

    return hook
