"""Files by which make remembers that tests have passed, so that it does not run them again.

Makefiles are only read: asking make would run their `$(shell …)` outside the jail.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.jail.toolchains.disk import read_text
from hermetic_gate.project.files import walk
from hermetic_gate.project.git import git_paths
from hermetic_gate.project.layout import common_git_dir
from hermetic_gate.push.ignored import is_tools_own

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RUNNER = (
    r"(?i)\b(py\.?test|unittest|(go|cargo|npm|pnpm|yarn) (run )?test|nextest|tox|nox|bats|ctest|jest|vitest)"
    r"\b(?![-.])"
)
_CHECK = r"(?i)test(?! +[-!])|check|lint|spec\b|verif|mypy|ruff|flake8"
_NO_CHECK = r"\b(install|sync|download|fetch|venv |mkdir|touch|rm|echo)\b"
_NEVER_STARTS_MAKE = r"(\S*/)?((uv|poetry|pdm) run |python[\d.]* -m )?(pytest|go test|cargo test)\b"
_SCRIPTS_OF = {"npm": "package.json", "pnpm": "package.json", "yarn": "package.json", "tox": "tox.ini"}
_DEEPEST_VARIABLE, _LONGEST_SCRIPT = 8, 1 << 20


class Rule(NamedTuple):
    """Names are patterns, with `*` for whatever only make could tell."""

    targets: list[str]
    needs: list[str]
    recipe: list[str]


def read_rules(text: str) -> list[Rule]:
    lines = re.sub(r"\\\r?\n", " ", text).splitlines()
    variables: dict[str, str] = {}
    for line in lines:
        if assigned := re.match(r"(?:export +|override +)?([\w.-]+) *([:?+!]*)=\s*([^#]*)", line):
            name, kind, value = assigned.groups()
            variables[name] = "*" if name in variables or kind == "!" else value.strip()
    rules: list[Rule] = []
    for line in lines:
        if line.startswith("\t"):
            if rules:
                rules[-1].recipe.append(_expand(line, variables))
            continue
        head, _, recipe = line.partition("#")[0].partition(";")
        head = _expand(head, variables, unknown="*").replace("%", "*")
        if ":" in head and "=" not in head:
            *before, needs = re.split("&?:+", head)
            targets = before[-1].split()  # of a static pattern rule, the pattern
            if len(before) > 1 and "*" not in before[0]:
                targets = before[0].split()
            rules.append(Rule(targets, needs.split(), [_expand(recipe, variables)]))
    return rules


def _expand(text: str, variables: dict[str, str], unknown: str | None = None) -> str:
    def value_of(reference: re.Match[str]) -> str:
        name = reference[1]
        if name in variables:
            return variables[name]
        if unknown is None:
            return name
        # $(TESTS:.py=.ok) and $(patsubst %.py,%.ok,$(TESTS)) still tell how the names end.
        shape = re.fullmatch(r"\w+:[^=]*=(\S*)|patsubst [^,]*, *([^,]*),.*", name)
        pattern = (shape[1] or shape[2] or "") if shape else ""
        return pattern if "%" in pattern else unknown + pattern

    for _ in range(_DEEPEST_VARIABLE):
        text = re.sub(r"\$[({]([^(){}]*)[)}]", value_of, text)
    return text


def stamp_patterns(rules: Sequence[Rule], goals: Sequence[str] | None = None) -> list[str]:
    """The targets that stand for a check that has passed. With `goals`, only those that these lead to."""
    phony = {name for rule in rules if ".PHONY" in rule.targets for name in rule.needs if "*" not in name}
    patterns = []
    for rule in rules if goals is None else reached(rules, goals):
        commands = re.split(r"&&|\|\||[;\n]", "\n".join(rule.recipe))
        work = "\n".join(command for command in commands if not re.search(_NO_CHECK, command))
        touches = any(re.search(r"\btouch\b", command) for command in commands)
        if re.search(_RUNNER, work) or (touches and re.search(_CHECK, work)):
            patterns += [target for target in rule.targets if target not in phony]
    return patterns


def reached(rules: Sequence[Rule], goals: Sequence[str]) -> Sequence[Rule]:
    wanted, left, found = list(goals), list(rules), []
    while wanted:
        name = wanted.pop()
        for rule in list(left):
            if any(fnmatchcase(name, target) or fnmatchcase(target, name) for target in rule.targets):
                left.remove(rule)
                found.append(rule)
                wanted += rule.needs
    starts_make = any(re.search(r"(?i)\bmake\b", line) for rule in found for line in rule.recipe)
    return rules if starts_make or not found else found


class Stamps:
    """The stamps that a command could meet in `cwd`, as paths from the top of `tree`."""

    def __init__(
        self, tree: Path, cwd: Path, command: Sequence[str], makefiles_in: Path | None = None
    ) -> None:
        self._tree = tree
        self._tracked: set[str] = set()
        self._patterns: set[str] = set()
        if re.match(_NEVER_STARTS_MAKE, " ".join(command)):
            return
        source = makefiles_in or tree
        here = os.path.relpath(cwd, tree)
        has_makefile = any(os.path.exists(source / here / name) for name in MAKEFILES)
        if not has_makefile and not starts_make(source / here, command):
            return
        if common_git_dir(source):
            self._tracked = set(git_paths(source, "ls-files", "-z"))
        makefiles = {path for path in self._tracked if path.endswith((*MAKEFILES, ".mk"))}
        makefiles.update(os.path.normpath(f"{here}/{name}") for name in MAKEFILES)
        texts = {path: text for path in sorted(makefiles) if (text := read_script(source / path))}
        goals = _goals(command) if len(texts) == 1 else None
        for path, text in texts.items():
            folder = here if path.endswith(".mk") else os.path.dirname(path)
            patterns = stamp_patterns(read_rules(text), goals)
            self._patterns.update(os.path.normpath(os.path.join(folder, each)) for each in patterns)

    def find(self) -> dict[str, int]:
        """Each with the time of its last change."""
        found = {}
        for pattern in self._patterns:
            is_vague = not os.path.basename(pattern).strip("*")  # so only what `touch` makes can be meant
            for path in self._matches(pattern):
                with contextlib.suppress(OSError):
                    status = os.stat(self._tree / path)
                    if path not in self._tracked and not (is_vague and status.st_size):
                        found[path] = status.st_mtime_ns
        return found

    def _matches(self, pattern: str) -> Iterator[str]:
        if "*" not in pattern:
            if os.path.isfile(self._tree / pattern):
                yield pattern
            return

        def is_searched(folder: str) -> bool:
            return os.path.basename(folder) != ".git" and not is_tools_own(self._tree, folder)

        for path, is_folder in walk(self._tree, os.path.dirname(pattern.partition("*")[0]), is_searched):
            if not is_folder and fnmatchcase(path, pattern):
                yield path


def starts_make(cwd: Path, command: Sequence[str]) -> bool:
    """Whether the command, or a script that it names, speaks of make."""
    words = " ".join(command).split()
    scripts = [read_script(cwd / _SCRIPTS_OF.get(word, word)) for word in words]
    return any(re.search(r"\bg?make\b", text) for text in (*words, *scripts) if "make" in text)


def _goals(command: Sequence[str]) -> list[str] | None:
    """None unless the command is a plain call of make with its goals."""
    program, *words = command
    if os.path.basename(program) != "make":
        return None
    return [word for word in words if not word.startswith("-") and "=" not in word] or None


def read_script(file: Path) -> str:
    """A word of the command may name a large program."""
    text = read_text(str(file), _LONGEST_SCRIPT)
    return "" if "\0" in text else text
