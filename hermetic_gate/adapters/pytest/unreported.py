"""Notice a pytest that runs without the plugin, by its process, by the command or by its output."""

import re
import time
from collections.abc import Sequence

from hermetic_gate.adapters.base import Tap
from hermetic_gate.adapters.nesting import is_part_of_a_test

_PERIOD = 0.04  # seconds; no pytest is done sooner
_NO_SESSION = r"(?!.* (--version|-V|--help|-h|--markers)\b)"
_IN_A_COMMAND = re.compile(rf"(^|^\S*/| -m ?| run )py\.?test{_NO_SESSION}( |$)")
_AS_A_PROCESS = re.compile(
    rf"(\S*/)?(python|pypy)\S* (-\w+ )*(-m ?|[^\s-]\S*/|/)?py\.?test{_NO_SESSION}( |$)"
)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_HEADER = b"= test session starts ="
_LAST_LINE = re.compile(
    rb"(^|[=|:\]] )\d+ (passed|failed|skipped)(, \d+ [a-z ]+)* in [\d.]+s( \([\d:]+\))?( =+)?\s*$"
)
_OF_A_GATE = re.compile(rb"gate: (passed|failed|unconfirmed|refused)")
_SIGNS = (_HEADER, b" passed", b" failed", b" skipped", b"gate: ")
_MOST_LINES = 10_000


class Unreported:
    def __init__(self, tap: Tap, command: Sequence[str]) -> None:
        self._tap = tap
        self._command = " ".join(command)
        self._greeted: list[int] = []
        self._suspects: set[int] = set()
        self._last_lines: set[bytes] = set()
        self._has_header = self._has_gate = False
        self._is_output_telling = True
        self._timer = tap.loop.after(_PERIOD, self._look)
        tap.lines.listen(_SIGNS, self._hear)

    def greet(self, pid: int, is_command: bool) -> None:
        self._greeted.append(pid)
        if is_command:  # whatever else runs is then a test's
            self._timer.cancel()
            self.distrust_output()

    def distrust_output(self) -> None:
        """It may hold what tests printed, such as the lines of a pytest of their own."""
        self._is_output_telling = False

    def was_seen(self) -> bool:
        if self._has_gate:
            return False
        if not self._greeted and (self._has_header or _IN_A_COMMAND.search(self._command)):
            return True
        has_more_lines = self._is_output_telling and len(self._last_lines) > len(self._greeted)
        return has_more_lines or not self._suspects.issubset(self._greeted)

    def _look(self) -> None:
        processes, began = self._tap.processes, time.monotonic()
        for pid in set(processes.pids()).difference(self._suspects, self._greeted):
            if (
                _AS_A_PROCESS.match(" ".join(processes.argv(pid)))
                and processes.owner(pid, began) is self._tap.owners.outside
                and not is_part_of_a_test(processes, pid)
                and processes.argv(pid)  # or it has gone, and its owner and parents could not be read
            ):
                self._suspects.add(pid)
        self._timer = self._tap.loop.after(max(_PERIOD, (time.monotonic() - began) * 20), self._look)

    def _hear(self, lines: list[bytes]) -> None:
        for line in (_COLOUR.sub(b"", line[:1000]) for line in lines):
            self._has_header |= _HEADER in line
            self._has_gate |= _OF_A_GATE.search(line) is not None
            if len(self._last_lines) < _MOST_LINES and (last := _LAST_LINE.search(line)):
                self._last_lines.add(last[0].strip(b"= \r"))  # a script may show the same line twice
