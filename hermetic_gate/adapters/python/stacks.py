"""Have Python processes write the stacks of all their threads."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from hermetic_gate.loop import Loop

_POLL, _MOST_POLLS = 0.02, 15
_LONGEST = 32_000
_OWN_FRAMES = r'(?m)^  File "[^"]*/(_pytest|pluggy|xdist|execnet)/.*\n'
_AT_A_PROMPT = (
    r'(?m)/(python|pypy)[\d.]+t?/(pdb\.py", line \d+ in interaction|bdb\.py", line \d+ in dispatch_line)$'
)


def read_when_written(loop: Loop, files: Sequence[Path], then: Callable[[str], None]) -> None:
    """Waits until each file has something, and none grows any more."""

    def poll(before: list[str], polls_left: int) -> None:
        texts = [file.read_text(errors="replace") if file.exists() else "" for file in files]
        if polls_left and (texts != before or not all(texts)):
            loop.after(_POLL, lambda: poll(texts, polls_left - 1))
        else:
            then(re.sub(_OWN_FRAMES, "", "\n".join(texts))[:_LONGEST].strip())

    poll([], _MOST_POLLS)


def shows_a_debugger(stacks: str) -> bool:
    """One of the standard library's that pytest does not know of."""
    return re.search(_AT_A_PROMPT, stacks) is not None
