"""The TCP ports that listen in this process's network."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_LISTENING = "0A"


class Listening(NamedTuple):
    host: str
    port: int


def listening() -> Iterator[Listening]:
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with contextlib.suppress(OSError):
            for row in map(str.split, Path(f"/proc/net/{table}").read_text().splitlines()[1:]):
                if row[3] == _LISTENING:
                    address, _, port = row[1].partition(":")
                    words = (int(address[at : at + 8], 16) for at in range(0, len(address), 8))
                    packed = b"".join(socket.htonl(word).to_bytes(4, "big") for word in words)
                    yield Listening(socket.inet_ntop(family, packed), int(port, 16))
