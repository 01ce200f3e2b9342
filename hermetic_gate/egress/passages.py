"""The connections that grants let through: dial first, admit only then, and close with the owner."""

import errno
import socket
from collections.abc import Callable
from typing import NamedTuple

from hermetic_gate.egress import packets
from hermetic_gate.egress.dialling import Dialler
from hermetic_gate.egress.packets import Packet
from hermetic_gate.egress.relay import Conduit, Relay
from hermetic_gate.loop import Loop, Timer
from hermetic_gate.model.findings import GRANTED
from hermetic_gate.model.owners import Owner
from hermetic_gate.model.policy import Caller
from hermetic_gate.model.tally import Tally

_HANDSHAKE_WAIT = 5.0  # seconds; a caller that has not come by then has given up


class Use(NamedTuple):
    caller: Caller
    target: str
    reason: str
    outlasts_owner: bool


class _Admitted(NamedTuple):
    use: Use
    outside: socket.socket
    expiry: Timer


class Passages:
    def __init__(
        self, loop: Loop, tally: Tally, dialler: Dialler, send: Callable[[Packet, bytes, str], None]
    ) -> None:
        self._loop = loop
        self._tally = tally
        self._dialler = dialler
        self._send = send
        self._conduit = Conduit()
        self._admitted: dict[tuple[int, str, int], _Admitted] = {}
        self.relays: dict[Relay, Use] = {}

    def open(self, syn: Packet, host: str, use: Use) -> None:
        def dialled(outside: socket.socket | OSError) -> None:
            if isinstance(outside, OSError):
                self._record(use, unavailable=outside.strerror)
                if outside.errno != errno.ETIMEDOUT:  # or else the caller times out too, as it would outside
                    refused = outside.errno == errno.ECONNREFUSED
                    self._send(syn, packets.refusal(syn) if refused else packets.unreachable(syn), syn.sender)
                return
            key = (syn.source_port, syn.address, syn.port)
            self._expire(key)
            self._admitted[key] = _Admitted(
                use, outside, self._loop.after(_HANDSHAKE_WAIT, lambda: self._expire(key))
            )
            self._record(use, connections=1)
            self._send(syn, packets.admitted(syn), syn.address)

        self._dialler.dial(host, syn.port, dialled)

    def accept(self, inside: socket.socket, source_port: int) -> None:
        address, port = inside.getsockname()[:2]
        if admitted := self._admitted.pop((source_port, address, port), None):
            admitted.expiry.cancel()
            self._join(inside, admitted.outside, admitted.use)
        else:
            inside.close()

    def open_unix(self, inside: socket.socket, path: str, use: Use) -> None:
        def dialled(outside: socket.socket | OSError) -> None:
            if isinstance(outside, OSError):
                self._record(use, unavailable=outside.strerror)
                inside.close()
            else:
                self._record(use, connections=1)
                self._join(inside, outside, use)

        self._dialler.dial(path, None, dialled)

    def end(self, owner: Owner | None) -> None:
        """End the connections of an owner, or all of them."""
        for relay, use in list(self.relays.items()):
            if owner is None or (owner is use.caller.owner and not use.outlasts_owner):
                relay.end()

    def close(self) -> None:
        for key in list(self._admitted):
            self._expire(key)
        for relay in list(self.relays):
            relay.close()
        self._conduit.close()

    def _join(self, inside: socket.socket, outside: socket.socket, use: Use) -> None:
        relay = Relay(self._loop, self._conduit, inside, outside, self._closed)
        self.relays[relay] = use
        if use.caller.owner and use.caller.owner.ended is not None and not use.outlasts_owner:
            relay.end()

    def _closed(self, relay: Relay) -> None:
        self._record(
            self.relays.pop(relay), times=0, bytes_sent=relay.outward.bytes, bytes_received=relay.inward.bytes
        )

    def _expire(self, key: tuple[int, str, int]) -> None:
        if admitted := self._admitted.pop(key, None):
            admitted.expiry.cancel()
            admitted.outside.close()

    def _record(self, use: Use, times: int = 1, **facts: object) -> None:
        totals = {"connections": 0, "bytes_sent": 0, "bytes_received": 0}
        self._tally.add(
            "network", use.caller, use.target, GRANTED, times, reason=use.reason, **totals | facts
        )
