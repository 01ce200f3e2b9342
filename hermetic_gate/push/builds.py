"""The files that a command may judge by their time alone, as a build does whose output is up to date.

No watch sees that, and pytest asks for the time of every file, so the command is read instead. Whatever is
not known to be plain may build from anything.
"""

import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from hermetic_gate.push.stamps import MAKEFILES, reached, read_rules

ANYTHING = "*"

_LAUNCHER = r"((uv|poetry|pdm) run( --(group|extra) \S+| --\S+)* |exec |env |\w+=\S* )*(python[\d.]* -m )?"
# They read what they use. The sources of Rust, which need not, are searched by `family`.
_READERS = r"pytest|unittest|coverage run -m pytest|(go|cargo) (test|vet)|ruff|mypy|flake8|black|bats"
_PLAIN_TOOLS = (
    r"set|export|exit|true|false|echo|printf|cat|grep|cmp|diff|mkdir|rm|touch|cp(?!.* (-\w*u|--update))"
)
_PLAIN = re.compile(rf"{_LAUNCHER}({_READERS}|{_PLAIN_TOOLS})( |$)")
_ONLY_MAKE_CAN_TELL = re.compile(r"(?m)^\s*[-s]?include\b|\$[({]eval\b|\b(VPATH|vpath)\b|^\.\w+(\.\w+)?:\s*$")
_PLAIN_MAKE_OPTION = r"-[jksB]+\d*|\d+"
_DEEPEST = 4

Read = Callable[[str], str]  # a file's text by its path from the command's folder; empty if there is none


def judged_by_time(command: Sequence[str], read: Read) -> set[str]:
    """Patterns of paths from the command's folder."""
    return set(_of_command(command, read, 0))


def is_among(path: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(path, each) or fnmatchcase(path, f"{each}/*") for each in patterns)


def _of_command(words: Sequence[str], read: Read, depth: int) -> Iterator[str]:
    program, arguments = os.path.basename(words[0]), words[1:]
    is_shell = program in ("sh", "bash") and arguments
    if _PLAIN.match(" ".join([words[0] if "=" in words[0] else program, *arguments])):
        return
    if depth == _DEEPEST:
        yield ANYTHING
    elif program in ("make", "gmake", "MAKE"):
        yield from _of_make(arguments, read, depth + 1)
    elif is_shell and re.fullmatch(r"-\w*c", arguments[0]) and arguments[1:]:
        yield from _of_script(arguments[1], read, depth + 1)
    elif (is_shell and (script := read(arguments[0]))) or re.match(
        r"#!.*\b(ba)?sh\b", script := read(words[0])
    ):
        yield from _of_script(script, read, depth + 1)
    else:
        yield ANYTHING


def _of_script(script: str, read: Read, depth: int) -> Iterator[str]:
    if re.search(r"`|[$<]\(", script):
        yield ANYTHING
    for line in script.replace("\\\n", " ").splitlines():
        for command in re.split(r"&&|[;|]|&(?!\d)", "" if line.lstrip().startswith("#") else line):
            try:
                words = shlex.split(command)
            except ValueError:
                words = [ANYTHING]
            if words:
                yield from _of_command(words, read, depth)


def _of_make(arguments: Sequence[str], read: Read, depth: int) -> Iterator[str]:
    goals = [word for word in arguments if not re.fullmatch(_PLAIN_MAKE_OPTION, word)]
    text = next(filter(None, map(read, MAKEFILES)), "")
    if not text or _ONLY_MAKE_CAN_TELL.search(text) or any(re.search("^-|=", goal) for goal in goals):
        yield ANYTHING
        return
    rules = read_rules(text)
    for rule in reached(rules, goals) if goals else rules:
        yield from map(os.path.normpath, rule.needs)
        for line in rule.recipe:
            yield from _of_script(line.lstrip("\t @+-"), read, depth)
