"""Follow the file that the command's Antithesis SDKs write to."""

import contextlib
import os

from hermetic_gate.jail.plan import PROPERTIES_FILE, Plan
from hermetic_gate.job import Job
from hermetic_gate.loop import Loop
from hermetic_gate.model import events
from hermetic_gate.model.ledger import Ledger, Recorder
from hermetic_gate.model.masking import mask
from hermetic_gate.model.property_lines import BANNER, read_line
from hermetic_gate.observers.catalog import declared_properties

_ID = "properties"
_PERIOD = 0.25  # seconds
_REMEMBERED = 4096  # bytes, to tell whether the file still holds what was read


class Properties:
    def __init__(self, job: Job, plan: Plan, loop: Loop, ledger: Ledger, record: Recorder) -> None:
        self._job = job
        self._loop = loop
        self._ledger = ledger
        self._record = record
        self._plan = plan
        self._file = plan.scratch.gate / PROPERTIES_FILE
        self._offset = 0
        self._last = self._unread = b""
        self._is_used = self._has_python = False
        self._torn: list[bytes] = []
        if job.settings.properties:
            loop.after(_PERIOD, self._poll)

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._finish()

    def _finish(self) -> None:
        self._read()
        if not self._is_used:
            return
        self._take([self._unread])
        if self._has_python:
            for event in declared_properties(self._job, self._plan, self._ledger.site_folders):
                self._record(event)
        if self._torn:
            first = mask(self._torn[0][:80].decode(errors="replace"))
            reason = (
                f"{len(self._torn)} of the property lines are torn or malformed; the first begins {first!r}"
            )
            self._record(events.Unconfirmed(_ID, "unreadable", reason))
        self._blame_banner()

    def _poll(self) -> None:
        self._read()
        self._loop.after(_PERIOD, self._poll)

    def _read(self) -> None:
        with (
            contextlib.suppress(OSError),
            open(os.open(self._file, os.O_RDONLY | os.O_NONBLOCK), "rb") as file,
        ):
            file.seek(self._offset - len(self._last))
            if file.read(len(self._last)) != self._last:
                reason = "a process emptied the file that others had written to, so lines may be lost"
                self._record(events.Unconfirmed(_ID, "overwritten", reason))
                self._take([self._unread])
                self._offset, self._last, self._unread = file.seek(0), b"", b""
            if data := file.read():
                self._is_used = True
                self._offset += len(data)
                self._last = (self._last + data)[-_REMEMBERED:]
                *lines, self._unread = (self._unread + data).split(b"\n")
                self._take(lines)

    def _take(self, lines: list[bytes]) -> None:
        for line in lines:
            self._has_python |= b'"antithesis_sdk"' in line and b'"Python"' in line
            found, is_whole = read_line(line, str(self._job.project.root))
            if not is_whole:
                self._torn.append(line[:80])
            for each in found:
                if (each.message, each.kind, each.hit, each.condition) not in self._ledger.injections.seen:
                    self._record(each)

    def _blame_banner(self) -> None:
        hint = "the Antithesis SDK prints a banner to stdout while gate reads properties; --no-properties stops both"
        for test in self._ledger.tests(never_reached=""):
            # pytest cuts the middle out of a long value.
            if BANNER[:11] in test.deciding.message + test.deciding.detail:
                self._record(events.Hint(test.id, hint))
