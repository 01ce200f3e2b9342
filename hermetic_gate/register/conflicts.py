"""Merge the register's files: those that Git hands to a driver, or those of a conflict in the work tree."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

from hermetic_gate.model.errors import UsageError
from hermetic_gate.project.files import decode, replace_file
from hermetic_gate.project.git import GitFailed, git, git_paths
from hermetic_gate.project.runs import state_folder
from hermetic_gate.register.merging import Merged, merge
from hermetic_gate.register.store import RegisterFile, encoded_like, locked, parse

BACKUP = "register.before-merge"

_MOST_CONFLICTS = 127  # that `git merge-file` counts in its status
_HUNK = re.compile(
    r"^<{7}(?: [^\n]*)?\n(?P<ours>.*?)(?:^\|{7}(?: [^\n]*)?\n(?P<base>.*?))?^={7}\n(?P<theirs>.*?)^>{7}(?: [^\n]*)?\n",
    re.MULTILINE | re.DOTALL,
)


def merge_files(base: Path, ours: Path, theirs: Path) -> list[str]:
    """The result replaces `ours`. Returns what is still in conflict."""
    merged = merge(_text_of(base), _text_of(ours), _text_of(theirs), merge_lines)
    replace_file(ours, encoded_like(ours.read_bytes(), merged.text))
    return merged.conflicts


def resolve(register: RegisterFile) -> list[str] | None:
    """Returns what is still in conflict, or None if nothing was. A register that is resolved is staged."""
    file = register.path
    with locked(register.root):
        text, stages = _text_of(file), _stages(file)
        if has_markers := _HUNK.search(text):
            content = file.read_bytes()
            base, ours, theirs = stages or _sides(text)
            merged = merge(base, ours, theirs, merge_lines)
            replace_file(state_folder(register.root) / BACKUP, content)
            replace_file(file, encoded_like(content, merged.text), durable=True)
            if merged.conflicts:
                return merged.conflicts
        parse(file.read_bytes(), str(file))
        if stages:
            git(file.parent, "--literal-pathspecs", "add", "--", file.name)
    return [] if has_markers or stages else None


def merge_lines(base: str, ours: str, theirs: str, keeps_both: bool) -> Merged:
    with tempfile.TemporaryDirectory(prefix="gate-merge-") as name:
        folder, sides = Path(name), {"ours": ours, "base": base, "theirs": theirs}
        for side, text in sides.items():
            (folder / side).write_bytes(text.encode())
        conflicts = []
        try:
            git(folder, "merge-file", *(["--union"] if keeps_both else []), *sides)
        except GitFailed as failure:
            if not 0 < failure.status <= _MOST_CONFLICTS:
                raise
            conflicts = ["lines that gate cannot merge"]
        return Merged((folder / "ours").read_bytes().decode(), conflicts)


def _text_of(file: Path) -> str:
    try:
        return _text(file.read_bytes(), file)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None


def _text(content: bytes, file: Path) -> str:
    try:
        return decode(content).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise UsageError(f"{file}: not UTF-8; save the file as UTF-8") from None


def _stages(file: Path) -> list[str]:
    """The base, ours and theirs, if the index has a conflict. One that it lacks is empty."""
    texts = {}
    with contextlib.suppress(GitFailed):  # there is no repository
        for record in git_paths(file.parent, "--literal-pathspecs", "ls-files", "-uz", "--", file.name):
            _, blob, stage = record.partition("\t")[0].split()
            texts[stage] = _text(os.fsencode(git(file.parent, "cat-file", "blob", blob)), file)
    return [texts.get(stage, "") for stage in "123"] if texts else []


def _sides(text: str) -> list[str]:
    """From markers that were committed. Unless they show the base, it is not known, and taken for empty."""
    has_base = all(hunk["base"] is not None for hunk in _HUNK.finditer(text))
    return [
        _HUNK.sub(rf"\g<{side}>", text) if side != "base" or has_base else ""
        for side in ("base", "ours", "theirs")
    ]
