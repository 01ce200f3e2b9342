"""Under `--isolation tracer`: make the answer to a diverted datagram seem to come from where that was sent.

Most resolvers but glibc's drop an answer from any other address.
"""

import struct
from collections.abc import Callable

from hermetic_gate.linux.ptrace import Call
from hermetic_gate.trace.socket_addresses import Place, family_of, parse
from hermetic_gate.trace.tracees import Tracee
from hermetic_gate.trace.tracer import AtExit, Tracer

_LONGEST = 28  # bytes, of an IPv6 address with its scope


class Senders:
    def __init__(self, tracer: Tracer, is_sink: Callable[[str, int | None], bool]) -> None:
        """`is_sink` says whether gate still listens at a place. Its port may since have gone to a test."""
        self._is_sink = is_sink
        self._meant: dict[tuple[int, Place | None], bytes] = {}
        tracer.handle(("recvfrom", "recvmsg"), self._receive)

    def disguise(self, diverted: bytes, meant: bytes) -> None:
        self._meant[family_of(diverted), parse(diverted)] = meant

    def _receive(self, tid: int, tracee: Tracee, name: str, call: Call) -> AtExit | None:
        if name == "recvfrom":
            address, size_at = call.arguments[4:6]
        else:  # the first two fields of the message's header
            (address,) = struct.unpack("Q", tracee.read(call.arguments[1], 8).ljust(8, b"\0"))
            size_at = call.arguments[1] + 8
        if not address:
            return None

        def size() -> int:
            return int.from_bytes(tracee.read(size_at, 4), "little")

        room = size()  # the kernel replaces it with the size of the sender's address

        def rewrite(result: int) -> None:
            raw = tracee.read(address, min(room, size(), _LONGEST)) if result >= 0 else b""
            place = parse(raw)
            if place and self._is_sink(*place) and (meant := self._meant.get((family_of(raw), place))):
                tracee.write(address, meant[: len(raw)])

        return rewrite
