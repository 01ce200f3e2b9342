"""What gate learns from the command's output. It is fed from the threads that pass the output on."""

import re
from collections.abc import Callable

_PYTEST = re.compile(rb"= test session starts =|\d+ (passed|failed|skipped)[^\n]{0,200} in [\d.]+s")
_NESTED_GATE = re.compile(rb"gate: (\x1b\[\d+m)?(passed|failed|unconfirmed|refused)")
_GO_SIGNS = (b'"Action":"', b"\t(cached)", b" failed]")
_LONGEST_LINE, _TAIL = 1 << 20, 1 << 15


class Sightings:
    def __init__(self, on_go_lines: Callable[[list[bytes]], None]) -> None:
        self._on_go_lines = on_go_lines
        self._unfinished: dict[int, bytes] = {}
        self._head = b""
        self._tails: dict[int, bytes] = {}

    def feed(self, stream: int, data: bytes) -> None:
        self._head += data[: _TAIL - len(self._head)]
        self._tails[stream] = (self._tails.get(stream, b"") + data[-_TAIL:])[-_TAIL:]
        lines, newline, rest = data.rpartition(b"\n")
        before = self._unfinished.get(stream, b"")
        self._unfinished[stream] = (
            rest if newline else (before + rest if len(before) < _LONGEST_LINE else before)
        )
        if newline and any(sign in lines or sign in before + lines[:16] for sign in _GO_SIGNS):
            self._on_go_lines((before + lines).split(b"\n"))

    @property
    def tail(self) -> str:
        return b"\n".join(self._tails.values()).decode(errors="replace")

    def shows_pytest(self) -> bool:
        return any(map(_PYTEST.search, (self._head, *self._tails.values())))

    def shows_another_gate(self) -> bool:
        return any(map(_NESTED_GATE.search, self._tails.values()))
