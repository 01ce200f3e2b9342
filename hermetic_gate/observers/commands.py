"""For `gate why`: the programs that each test ran, with their statuses, and those that it looked for in vain."""

import os
import time
from collections.abc import Callable, Iterator

from hermetic_gate.linux.ptrace import Call
from hermetic_gate.model import events
from hermetic_gate.observers.diagnosis.snapshot import command_line
from hermetic_gate.trace.filters import LOOKUPS
from hermetic_gate.trace.tracees import Tracee
from hermetic_gate.trace.tracer import AtExit, Tracer

_MOST = 5000


class Commands:
    """A shell and `which` look before they start a program, so a failed exec alone would miss most."""

    def __init__(self, tracer: Tracer, search_path: str) -> None:
        self._folders = {os.path.normpath(folder) for folder in search_path.split(os.pathsep)}
        self._started: list[Tracee] = []
        self._missed: dict[tuple[Tracee, str], float] = {}
        self._found: set[str] = set()
        tracer.on_exec.append(lambda tid, tracee, call: self._started.append(tracee))
        tracer.handle(LOOKUPS, self._look_up)

    def seen(self, owner_of: Callable[[Tracee, float], str]) -> Iterator[events.ProcessSeen]:
        for tracee in self._started[:_MOST]:
            owner, line = owner_of(tracee, tracee.began), command_line(tracee.argv)[:200]
            yield events.ProcessSeen(owner, tracee.pid, line, program=tracee.name, status=tracee.status)
        for (tracee, name), moment in list(self._missed.items())[:_MOST]:
            if name not in self._found:
                yield events.ProcessSeen(owner_of(tracee, moment), tracee.pid, name, is_missing=True)

    def _look_up(self, tid: int, tracee: Tracee, name: str, call: Call) -> AtExit | None:
        path = os.fsdecode(tracee.string(call.arguments[LOOKUPS[name]]))
        folder, program = os.path.split(os.path.normpath(path))
        # A name with a dot is no program: Python seeks pyvenv.cfg beside itself.
        if folder not in self._folders or "." in program:
            return None
        moment = time.monotonic()

        def note(result: int) -> None:
            if result == 0:
                self._found.add(program)
            else:
                self._missed[tracee, program] = moment

        return note
