"""Classic BPF socket filters, written with labels instead of jump offsets."""

import ctypes
import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

LD_W, LD_H, LD_B = 0x20, 0x28, 0x30  # A = packet[k]
LD_IND_W, LD_IND_H, LD_IND_B = 0x40, 0x48, 0x50  # A = packet[X + k]
LDX_IMM = 0x01
LDX_IP_HEADER_LENGTH = 0xB1
AND = 0x54
JA, JEQ, JGE, JSET = 0x05, 0x15, 0x35, 0x45
RET = 0x06

_SO_ATTACH_FILTER = 26


class Op(NamedTuple):
    code: int
    k: int = 0
    yes: str | None = None  # the label to jump to; None falls through
    no: str | None = None


Program = Sequence[Op | str]  # a string labels the next instruction


def attach_filter(sock: socket.socket, program: Program) -> None:
    ops: list[Op] = []
    labels: dict[str, int] = {}
    for line in program:
        if isinstance(line, str):
            labels[line] = len(ops)
        else:
            ops.append(line)
    code = bytearray()
    for index, op in enumerate(ops):
        yes, no = (labels[label] - index - 1 if label else 0 for label in (op.yes, op.no))
        code += struct.pack("HBBI", *((op.code, 0, 0, yes) if op.code == JA else (op.code, yes, no, op.k)))
    buffer = ctypes.create_string_buffer(bytes(code))
    sock.setsockopt(
        socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(ops), ctypes.addressof(buffer))
    )
