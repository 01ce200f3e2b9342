"""Follow each pytest process of the command, and turn what it says into events."""

import collections
import time
from pathlib import Path
from typing import Any

from hermetic_gate.loop import Loop
from hermetic_gate.model import events
from hermetic_gate.supervisor.journal import Journal
from hermetic_gate.supervisor.wire import Connection, Wire


class Runner:
    """A pytest process: a session's only one, its xdist controller, or one of its workers."""

    def __init__(self, number: int, session: int) -> None:
        self.number = number
        self.session = session
        self.worker = ""
        self.test: str | None = None
        self.test_began = 0.0


class Runners:
    def __init__(self, loop: Loop, journal: Journal, socket_path: Path, root: Path) -> None:
        self._journal = journal
        self._root = root
        self._runners: list[Runner] = []
        self._by_connection: dict[Connection, Runner] = {}
        self._sessions: collections.Counter[str] = collections.Counter()
        self._told: set[tuple[int, object]] = set()  # what each worker of a session says again
        self._wire = Wire(loop, socket_path, self._hear, lambda _: None)

    def drain(self) -> None:
        self._wire.drain_newcomers_too()

    def close(self) -> None:
        self._wire.close()

    def end_running_tests(self, outcome: str, message: str) -> None:
        self.drain()
        for runner in self._runners:
            if runner.test is not None:
                seconds = round(time.monotonic() - runner.test_began, 6)
                self._journal.add(events.TestFinished(runner.session, runner.test, outcome, seconds, message))
                self._told.add((runner.session, ("ended", runner.test)))
                runner.test = None

    def _hear(self, connection: Connection, message: dict[str, Any]) -> None:
        if message["event"] == "hello":
            self._greet(connection, message)
        elif message["event"] == "again":
            self._by_connection[connection] = self._runners[message["runner"]]
        elif runner := self._by_connection.get(connection):
            self._record(runner, message)

    def _greet(self, connection: Connection, hello: dict[str, Any]) -> None:
        session = hello["session"] or len(self._journal.ledger.sessions) + 1
        if not hello["session"]:
            self._journal.add(events.SessionStarted(session, hello["pytest"], hello["python"]))
        runner = self._by_connection[connection] = Runner(len(self._runners), session)
        runner.worker = hello["worker"]
        self._runners.append(runner)
        connection.reply(session=session, runner=runner.number, root=str(self._root))

    def _record(self, runner: Runner, message: dict[str, Any]) -> None:
        kind = message["event"]
        if kind == "goodbye" or (runner.session, ("ended", message.get("id"))) in self._told:
            return
        if kind in ("collected", "not-collected"):
            if (runner.session, message.get("id")) in self._told:
                return
            self._told.add((runner.session, message.get("id")))
        message |= {"session": runner.session, "worker": runner.worker}
        event = events.from_record(
            message | {"event": "test-finished"} if kind == "not-collected" else message
        )
        if isinstance(event, events.TestStarted):
            runner.test, runner.test_began = event.id, time.monotonic()
        elif isinstance(event, events.TestFinished) and not event.retried:
            runner.test = None
        self._journal.add(event)
