"""Whether Git's input, and Git itself, get as far as gate's line of a hook. It reads the text, and runs nothing."""

import re
import shlex
from collections.abc import Sequence

_CALLS_GATE = re.compile(r"""(.*?)gate["']? hook pre-push\b(.*)""")
_READS = re.compile(
    r"(^|[;&(`]|\b(while|if|then|do)\b)\s*(IFS=\S*\s+)?(read\b|cat\s*($|[)`|>;])|git[ -]lfs pre-push)"
)
_IS_FED = re.compile(r"(?<!\|)\|(?!\|)")
_ENDS = re.compile(r"(exit(\s+(0|\$\?))?\s*;?\s*(#.*)?$|exec\s+[^\s\d<>])")
_OPENS = re.compile(r"(^|[;&|]\s*)(if|case|for|while|until)\s|[{(]$")
_CLOSES = re.compile(r"(^|[;&]\s*)(fi|esac|done)\b|^[})]")
_PREPARES = re.compile(r"(set|export|cd|\.|source)\s|\w+=\S*$")
_STOPS_AT_FAILURE = re.compile(r"(?m)^\s*(#!.*|set)\s(-[a-z]*e|.*errexit)")


def commands(text: str) -> list[str]:
    lines = map(str.strip, text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def calls_gate(text: str) -> bool:
    return any(map(_CALLS_GATE.match, commands(text)))


def call_for(place: str) -> str:
    flag = "" if place == "." else f" --project={shlex.quote(place)}"
    return f'gate hook pre-push{flag} "$@" || exit'


def judges(text: str, place: str, stops_at_failure: bool = False) -> bool:
    """Whether a script of the user's has gate judge that project, and fails if gate does."""
    if not calls_gate(text):
        return False
    own, quoted = OwnHook(text), shlex.quote(place)
    is_for_it = f"--project={quoted} " in text or f"cd {quoted} &&" in text
    is_for_it |= place == "." and not re.search(r"--project=|cd .* && gate", text)
    return is_for_it and not own.ending and not own.reading and (stops_at_failure or not own.goes_on)


def ending_line(lines: Sequence[str]) -> str | None:
    """One that always ends the hook, and not as a failure."""
    depth = 0
    for line in lines:
        if not depth and _ENDS.match(line):
            return line
        depth = max(depth + len(_OPENS.findall(line)) - len(_CLOSES.findall(line)), 0)
    return None


def reading_line(lines: Sequence[str]) -> str | None:
    """One that takes the hook's input, so that none is left."""
    for number, line in enumerate(lines):
        if (found := _READS.search(line)) and not _IS_FED.search(line[: found.end(1)]):
            is_loop = "while" in line
            last = next((each for each in lines[number:] if re.search(r"\bdone\b", each)), line)
            if "<" not in (last if is_loop else line):
                return line
    return None


class OwnHook:
    """A hook of the user's that calls gate."""

    def __init__(self, text: str) -> None:
        lines = commands(text)
        number, call = next((n, found) for n, line in enumerate(lines) if (found := _CALLS_GATE.match(line)))
        self._earlier = lines[:number]
        self._later = lines[number + 1 :]
        self._is_heeded = bool(
            re.search(r"\b(if|exec)\b", call[1])
            or re.search(r"\|\|(?!\s*(true|:))|&&|\$\?", call[2])
            or _STOPS_AT_FAILURE.search(text)
        )
        self._is_fed = bool(_IS_FED.search(call[1]) or "<" in call[2])

    @property
    def ending(self) -> str | None:
        return ending_line(self._earlier)

    @property
    def reading(self) -> str | None:
        return None if self._is_fed else reading_line(self._earlier)

    @property
    def goes_on(self) -> bool:
        """Whether a later line gives the hook its status, though gate has failed."""
        later = [line for line in self._later if not _CLOSES.match(line)]
        return bool(later) and not self._is_heeded and "$?" not in later[0] and later[0] != "exit"

    @property
    def surely_hears(self) -> bool:
        return self._is_fed or (all(map(_PREPARES.match, self._earlier)) and not self.reading)
