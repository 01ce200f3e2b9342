"""What is wrong with a script of the user's that is to call gate, and the lines that mend it."""

from pathlib import Path

from hermetic_gate.push import hearing
from hermetic_gate.reports.console import plain


def names(text: str, place: str) -> bool:
    """Whether it has a line of gate's for that project, in any form."""
    return any(hearing.calls_for(line, place) for line in hearing.commands(text))


def flaw_of(script: Path, text: str, place: str, stops_at_failure: bool = False) -> str | None:
    """For a script that `names` the project."""
    own = hearing.OwnHook(text, place)
    if line := own.ending or own.reading:
        cause = f"gate judges nothing, because `{plain(line)}` comes first"
    elif not own.surely_blocks(stops_at_failure):
        cause = f"gate cannot tell that `{plain(own.line)}` always runs, and that its failure blocks the push"
    elif line := own.starved:
        cause = f"gate takes the list of refs, so `{plain(line)}` gets none"
    else:
        return None
    return f"{cause}. Remove gate's line. {remedy(script, text, place)}"


def remedy(script: Path, text: str, place: str) -> str:
    """Any other command may read the input, if only in a program that it starts."""
    call = hearing.call_for(place)
    if all(hearing.calls_for(line, place) for line in hearing.commands(text)):
        return f"Put this line first in {script}:\n  {call}"
    return "\n".join([f"Put these lines first in {script}:", *hearing.sharing_lines(call)])
