"""Socket addresses, as they lie in a process's memory."""

import ipaddress
import os
import socket

Place = tuple[str, int | None]  # a host and a port, or the path of a Unix socket


def family_of(raw: bytes) -> int:
    return int.from_bytes(raw[:2], "little")


def parse(raw: bytes) -> Place | None:
    family = family_of(raw)
    if family == socket.AF_UNIX:
        return os.fsdecode(raw[2:].partition(b"\0")[0]), None
    if family == socket.AF_INET and len(raw) >= 8:
        return socket.inet_ntoa(raw[4:8]), int.from_bytes(raw[2:4])
    if family == socket.AF_INET6 and len(raw) >= 24:
        address = ipaddress.IPv6Address(raw[8:24])
        return str(address.ipv4_mapped or address), int.from_bytes(raw[2:4])
    return None


def on_loopback(raw: bytes, port: int) -> bytes:
    loopback = socket.inet_aton("127.0.0.1")
    if family_of(raw) == socket.AF_INET:
        return raw[:2] + port.to_bytes(2) + loopback
    is_mapped = ipaddress.IPv6Address(raw[8:24]).ipv4_mapped is not None
    return raw[:2] + port.to_bytes(2) + raw[4:8] + (raw[8:20] + loopback if is_mapped else (1).to_bytes(16))
