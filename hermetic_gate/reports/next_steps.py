"""The commands that would let an unconfirmed run pass. Each works as it is printed."""

import os
import shlex
from pathlib import Path

from hermetic_gate.model.covering import narrowest
from hermetic_gate.model.verdict import Result
from hermetic_gate.register.accepting import acceptable


def name_of(result: Result, folder: Path) -> str:
    """What the commands that take a run know this one by."""
    if folder.resolve() == Path(result.run.root, ".gate", "runs", result.run.id).resolve():
        return result.run.id
    relative = os.path.relpath(folder.resolve())
    return str(folder.resolve()) if relative.startswith("../") else f"./{relative}"


def accept_gaps(result: Result, run: str | None) -> str | None:
    """Without a `run`, the line is for a reader on another machine, who has run the tests too."""
    gaps = acceptable(result) if result.verdict == "unconfirmed" else []
    if not gaps:
        return None
    note = "for another platform" if all(gap.kind == "platform" for gap in gaps) else "cannot run here"
    return shlex.join(["gate", "register", "accept", *(["--run", run] if run else ["--all"]), "--note", note])


def accept_flakes(result: Result, run: str) -> str | None:
    flaky = narrowest([gap.id for gap in result.unconfirmed if gap.cause == "flaky" and not gap.accepted])
    if not flaky:
        return None
    words = ["--run", run, *flaky, "--cause", "flaky", "--note", "flaky, and to be mended"]
    return shlex.join(["gate", "register", "accept", *words])
