"""Under `--isolation tracer`: stop each call that names an address, and carry out what is decided about it."""

import errno
import os
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hermetic_gate.linux import ptrace
from hermetic_gate.linux.ptrace import Call
from hermetic_gate.trace.filters import SENDS
from hermetic_gate.trace.senders import Senders
from hermetic_gate.trace.socket_addresses import on_loopback, parse
from hermetic_gate.trace.tracees import Tracee
from hermetic_gate.trace.tracer import AtExit, Tracer

_MESSAGE_HEADER, _MOST_MESSAGES = 64, 1024


class Attempt(NamedTuple):
    tracee: Tracee
    protocol: str  # tcp, udp, icmp or unix
    host: str
    port: int | None


class Refuse(NamedTuple):
    errno: int


class Divert(NamedTuple):
    """To this port of the loopback."""

    port: int


Decision = Refuse | Divert | None


class Sends:
    def __init__(
        self,
        tracer: Tracer,
        decide: Callable[[Attempt], Decision],
        is_of_interest: Callable[[str, int | None], bool],
        senders: Senders,
    ) -> None:
        """`decide` runs in the loop. `is_of_interest` runs in the tracer's thread, and spares most calls that trip."""
        self._tracer = tracer
        self._decide = decide
        self._is_of_interest = is_of_interest
        self._senders = senders
        for name in SENDS:
            tracer.handlers[name] = [self._send]

    def _send(self, tid: int, tracee: Tracee, name: str, call: Call) -> AtExit | None:
        originals: dict[int, bytes] = {}

        def restore(result: int = 0) -> None:
            for address, original in originals.items():
                tracee.write(address, original)

        try:
            for address, size in _addresses(tracee, name, call):
                raw = tracee.read(address, min(size, 128))
                decision = (
                    None
                    if address in originals
                    else self._judge(tid, tracee, call.arguments[0] & 0xFFFFFFFF, raw)
                )
                if isinstance(decision, Refuse):
                    restore()
                    ptrace.skip_call(tid, -decision.errno)
                    return None
                if decision:
                    originals[address] = raw
                    diverted = on_loopback(raw, decision.port)
                    self._senders.disguise(diverted, raw)
                    tracee.write(address, diverted)
        except PermissionError:  # an address that cannot be read might lead anywhere
            ptrace.skip_call(tid, -errno.EPERM)
        return restore if originals else None

    def _judge(self, tid: int, tracee: Tracee, fd: int, raw: bytes) -> Decision:
        place = parse(raw)
        if place is None or not self._is_of_interest(*place):
            return None
        kind = os.getxattr(f"/proc/{tid}/fd/{fd}", "system.sockprotoname").decode().lower()
        protocol = next((each for each in ("unix", "tcp", "udp") if each in kind), "icmp")
        return self._tracer.ask(lambda: self._decide(Attempt(tracee, protocol, *place)))


def _addresses(tracee: Tracee, name: str, call: Call) -> Iterator[tuple[int, int]]:
    """Where each socket address is, and its size."""
    if name in ("connect", "sendto"):
        address, size = call.arguments[1:3] if name == "connect" else call.arguments[4:6]
        yield address, size & 0xFFFFFFFF
        return
    for number in range(min(call.arguments[2] & 0xFFFFFFFF, _MOST_MESSAGES) if name == "sendmmsg" else 1):
        address, size = struct.unpack(
            "QI", tracee.read(call.arguments[1] + number * _MESSAGE_HEADER, 12).ljust(12, b"\0")
        )
        if address:
            yield address, size
