"""What bats lists is a file and the name of a function. These give back the names that its author wrote."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

_TEST = re.compile(r"^[ \t]*@test[ \t]+['\"]?(.*?)['\"]?[ \t]+\{(?!.*[ \t]\{)", re.MULTILINE)
_FOCUS = re.compile(r"^[ \t]*#[ \t]*bats[ \t]+(test|file)_tags=(.*[, ])?bats:focus[, \r]*($|,)", re.MULTILINE)
_WITH_A_VALUE = ("-o", "--output", "-f", "--filter", "--tempdir", "--gather-test-outputs-in")


class Listed(NamedTuple):
    line: str  # of the list
    file: str  # absolute
    name: str


def read_list(text: str, source_of: Callable[[str], str]) -> list[Listed]:
    names: dict[str, dict[str, str]] = {}
    listed = []
    for line in filter(None, text.split("\n")):
        file, _, command = line.rpartition("\t")
        if file not in names:
            names[file] = {_encode(name): _unescape(name) for name in _TEST.findall(source_of(file))}
        command = command.strip()
        listed.append(Listed(line, file, names[file].get(command) or _decode(command)))
    return listed


def has_focus(source: str) -> bool:
    return _FOCUS.search(source) is not None


def junit_base(arguments: Sequence[str], cwd: str, first_file: str) -> str:
    """What the JUnit formatter takes off each file's path: the folder that the first operand is, or is in."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        path = os.path.join(os.path.normpath(os.path.join(cwd, argument)), "")
        if before not in _WITH_A_VALUE and first_file.startswith(path):
            return path
    return os.path.join(os.path.dirname(first_file), "")


def _encode(name: str) -> str:
    parts = ("_" if each == " " else each if each.isalnum() else f"-{ord(each):02x}" for each in name)
    return "test_" + "".join(parts)


def _decode(command: str) -> str:
    """For a test that has no `@test` line: one that a comment marks, or that the file registers itself."""
    if " " in command or not command.startswith("test_"):
        return re.sub(r"\\(.)", r"\1", command)
    words = command.removeprefix("test_").replace("_", " ")
    return re.sub(r"-([0-7][0-9a-f])", lambda code: chr(int(code[1], 16)), words)


def _unescape(name: str) -> str:
    return re.sub(r'\\(["$`\\])', r"\1", name)
