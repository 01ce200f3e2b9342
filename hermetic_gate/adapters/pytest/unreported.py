"""Notice a pytest that runs without the plugin, by its process, by the command or by its output."""

import re
from collections.abc import Sequence

from hermetic_gate.adapters.base import Tap

_NO_SESSION = r"(?!.* (--version|-V|--help|-h|--markers)\b)"
_IN_A_COMMAND = rf"(^|^\S*/| -m ?| run )py\.?test{_NO_SESSION}( |$)"
AS_A_PROCESS = rf"(\S*/)?(python|pypy)\S* (-\w+ )*(-m ?|[^\s-]\S*/|/)?py\.?test{_NO_SESSION}( |$)"
_COLOUR = rb"\x1b\[[\d;]*m"
_HEADER = b"= test session starts ="
_LAST_LINE = rb"(^|[=|:\]] )\d+ (passed|failed|skipped)(, \d+ [a-z ]+)* in [\d.]+s( \([\d:]+\))?( =+)?\s*$"
_OF_A_GATE = rb"gate: (passed|failed|unconfirmed|refused)"
_SIGNS = (_HEADER, b" passed", b" failed", b" skipped", b"gate: ")
_MOST_LINES = 10_000


class Unreported:
    def __init__(self, tap: Tap, command: Sequence[str]) -> None:
        self._tap = tap
        self._command = " ".join(command)
        self._greeted = 0
        self._last_lines: set[bytes] = set()
        self._has_header = self._has_gate = False
        self._is_output_telling = True
        tap.lines.listen(_SIGNS, self._hear)

    def greet(self, pid: int, is_command: bool) -> None:
        self._greeted += 1
        self._tap.lookout.attached("pytest", pid)
        if is_command:  # whatever else runs is then a test's
            self._tap.lookout.stop()
            self.distrust_output()

    def distrust_output(self) -> None:
        """It may hold what tests printed, such as the lines of a pytest of their own."""
        self._is_output_telling = False

    def was_seen(self) -> bool:
        if self._has_gate:
            return False
        if not self._greeted and (self._has_header or self._is_in_the_command()):
            return True
        has_more_lines = self._is_output_telling and len(self._last_lines) > self._greeted
        return has_more_lines or "pytest" in self._tap.lookout.missed()

    def _is_in_the_command(self) -> bool:
        return "test" in self._command and re.search(_IN_A_COMMAND, self._command) is not None

    def _hear(self, lines: list[bytes]) -> None:
        for line in (re.sub(_COLOUR, b"", line[:1000]) for line in lines):
            self._has_header |= _HEADER in line
            self._has_gate |= re.search(_OF_A_GATE, line) is not None
            if len(self._last_lines) < _MOST_LINES and (last := re.search(_LAST_LINE, line)):
                self._last_lines.add(last[0].strip(b"= \r"))  # a script may show the same line twice
