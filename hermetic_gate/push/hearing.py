"""Whether Git's input, and Git itself, get as far as gate's line of a hook. It reads the text, and runs nothing."""

import re
import shlex
from collections.abc import Sequence

from hermetic_gate.push import blocking

_CALLS_GATE = re.compile(r"""(.*?)gate["']? hook pre-push\b(.*)""")
_READS = re.compile(
    r"(^|[;&(`]|\b(while|if|then|do)\b)\s*(IFS=\S*\s+)?"
    r"(read\b|cat\s*($|[)`|>;])|git[ -]lfs pre-push|gate hook pre-push)"
)
_IS_FED = re.compile(r"(?<!\|)\|(?!\|)")
_ENDS = re.compile(r"(exit(\s+(0|\$\?))?\s*;?\s*(#.*)?$|exec\s+[^\s\d<>])")
_OPENS = re.compile(r"(^|[;&|]\s*)(if|case|for|while|until)\s|[{(]$")
_CLOSES = re.compile(r"(^|[;&]\s*)(fi|esac|done)\b|^[})]")
_PREPARES = re.compile(r"(set|export|cd|\.|source)\s|\w+=\S*$")
_KEEP = "gate_refs=$(cat)"
_FEED = "printf '%s\\n' \"$gate_refs\" | "
# Not a here-document, which has no end if it is pasted with an indent.
_GIVE_BACK = (
    "gate_file=$(mktemp) || exit",
    _FEED + "sed '/^$/d' >\"$gate_file\"",
    'exec <"$gate_file"; rm "$gate_file"',
)
_GIVE_BACK_BY_HERE_DOCUMENT = '[ -z "$gate_refs" ] || exec <<END_OF_REFS\n$gate_refs\nEND_OF_REFS'


def commands(text: str) -> list[str]:
    lines = map(str.strip, text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def calls_gate(text: str) -> bool:
    return any(map(_CALLS_GATE.match, commands(text)))


def call_for(place: str) -> str:
    flag = "" if place == "." else f" --project={shlex.quote(place)}"
    return f'gate hook pre-push{flag} "$@" || exit'


def sharing_lines(call: str) -> list[str]:
    """They leave the input to the lines that follow."""
    return [_KEEP, _FEED + call, *_GIVE_BACK]


def calls_for(line: str, place: str) -> bool:
    """Whether that command has gate judge that project."""
    if not _CALLS_GATE.match(line):
        return False
    named = re.search(r"""(?:--project[= ]|\bcd )((?:'[^']*'|"[^"]*"|[^\s)])+)""", line)
    return (named[1] if named else ".") in (shlex.quote(place), f"'{place}'", f'"{place}"')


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


def _without_sharing(lines: list[str]) -> list[str]:
    """The lines that share the input with another project's gate leave all as it was."""
    for start, line in enumerate(lines[1:]):
        shared = sharing_lines(line.removeprefix(_FEED))
        if lines[start : start + len(shared)] == shared and line.endswith('"$@" || exit'):
            return lines[:start] + _without_sharing(lines[start + len(shared) :])
    return lines


class OwnHook:
    """A hook of the user's that calls gate, seen from its line for that project, or else from its first."""

    def __init__(self, text: str, place: str = ".") -> None:
        lines = commands(text.replace(_GIVE_BACK_BY_HERE_DOCUMENT, "\n".join(_GIVE_BACK)))
        calls = [number for number, line in enumerate(lines) if _CALLS_GATE.match(line)]
        number = next((each for each in calls if calls_for(lines[each], place)), calls[0])
        self.line = lines[number]
        self._shebang = text.partition("\n")[0] if text.startswith("#!") else ""
        self._earlier = _without_sharing(lines[:number])
        self._later = lines[number + 1 :]
        before, _, after = self.line.partition(" hook pre-push")
        self._is_fed = bool(_IS_FED.search(before) or "<" in after)

    @property
    def ending(self) -> str | None:
        return ending_line(self._earlier)

    @property
    def reading(self) -> str | None:
        """An earlier line that takes the input, and does not keep it for gate."""
        line = reading_line(self._earlier)
        return None if self._is_fed and line and re.search(r"\bcat\b|\bread\b", line) else line

    @property
    def starved(self) -> str | None:
        """A later line that reads the input, of which gate has left none."""
        end = self._later.index(_GIVE_BACK[-1]) if _GIVE_BACK[-1] in self._later else None
        return reading_line(self._later[:end])

    @property
    def surely_hears(self) -> bool:
        return not self.reading and (self._is_fed or all(map(_PREPARES.match, self._earlier)))

    def surely_blocks(self, stops_at_failure: bool) -> bool:
        stops_at_failure = stops_at_failure or blocking.errexit_after([self._shebang])
        return blocking.surely_blocks(self._earlier, self.line, self._later, stops_at_failure)
