"""Follow the file that the command's Antithesis SDKs write to."""

import contextlib
import os

from hermetic_gate.jail.plan import PROPERTIES_FILE, Plan
from hermetic_gate.model import events
from hermetic_gate.supervisor.context import Context

_ID = "properties"
_PERIOD = 0.25  # seconds
_REMEMBERED = 4096  # bytes, to tell whether the file still holds what was read


class Properties:
    def __init__(self, context: Context, plan: Plan) -> None:
        self._context = context
        self._plan = plan
        self._file = plan.scratch.gate / PROPERTIES_FILE
        self._offset = 0
        self._last = self._unread = b""
        self._is_used = self._has_python = False
        self._torn: list[bytes] = []
        if context.settings.properties:
            context.loop.after(_PERIOD, self._poll)

    def record(self) -> None:
        """At the end of the round."""
        self._read()
        if not self._is_used:
            return
        from hermetic_gate.model.masking import mask
        from hermetic_gate.supervisor.catalog import declared_properties

        journal = self._context.journal
        self._take([self._unread])
        for event in declared_properties(self._context, self._plan) if self._has_python else ():
            journal.add(event)
        if self._torn:
            first = mask(self._torn[0][:80].decode(errors="replace"))
            reason = (
                f"{len(self._torn)} of the property lines are torn or malformed; the first begins {first!r}"
            )
            journal.add(events.Unconfirmed(_ID, "unreadable", reason))
        self._blame_banner()

    def _poll(self) -> None:
        self._read()
        self._context.loop.after(_PERIOD, self._poll)

    def _read(self) -> None:
        with (
            contextlib.suppress(OSError),
            open(os.open(self._file, os.O_RDONLY | os.O_NONBLOCK), "rb") as file,
        ):
            file.seek(self._offset - len(self._last))
            if file.read(len(self._last)) != self._last:
                reason = "a process emptied the file that others had written to, so lines may be lost"
                self._context.journal.add(events.Unconfirmed(_ID, "overwritten", reason))
                self._take([self._unread])
                self._offset, self._last, self._unread = file.seek(0), b"", b""
            if data := file.read():
                self._is_used = True
                self._offset += len(data)
                self._last = (self._last + data)[-_REMEMBERED:]
                *lines, self._unread = (self._unread + data).split(b"\n")
                self._take(lines)

    def _take(self, lines: list[bytes]) -> None:
        from hermetic_gate.model.property_lines import read_line

        journal = self._context.journal
        for line in lines:
            self._has_python |= b'"antithesis_sdk"' in line and b'"Python"' in line
            found, is_whole = read_line(line, str(self._context.project.root))
            self._torn += [] if is_whole else [line[:80]]
            for each in found:
                if (each.message, each.kind, each.hit, each.condition) not in journal.ledger.trials.seen:
                    journal.add(each)

    def _blame_banner(self) -> None:
        from hermetic_gate.model.property_lines import BANNER

        journal = self._context.journal
        hint = "the Antithesis SDK prints a banner to stdout while gate reads properties; --no-properties stops both"
        for test in journal.ledger.tests(never_reached=""):
            # pytest cuts the middle out of a long value.
            if BANNER[:11] in test.deciding.message + test.deciding.detail:
                journal.add(events.Hint(test.id, hint))
