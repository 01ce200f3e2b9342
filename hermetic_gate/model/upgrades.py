"""Runs of gate 0.1 had some facts only as prose. This is the one place that reads it."""

from collections.abc import Iterator

from hermetic_gate.model import events

_REMEDY = "; to run it"


def upgrade(event: events.Event, tree: events.TreeRead) -> Iterator[events.Event]:
    if isinstance(event, events.Proof) and (event.withheld_because or "").startswith("`command`"):
        yield event._replace(reason="other-command")
    elif isinstance(event, events.TestFinished) and event.cause == "egress-not-granted":
        yield event._replace(remedy="".join(event.message.partition(_REMEDY)[1:]))
    else:
        yield event
    if isinstance(event, events.Notice) and event.text.endswith("applied, in the jail only"):
        yield tree._replace(is_patched=True)
