"""Follow each pytest process of the command, and turn what it says into events."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

from hermetic_gate import plugin
from hermetic_gate.jail.processes import Processes
from hermetic_gate.jail.scratch import Scratch
from hermetic_gate.model import events
from hermetic_gate.model.gaps import PYTEST_NO_TESTS
from hermetic_gate.model.owners import SESSION
from hermetic_gate.model.verdict import signal_name
from hermetic_gate.supervisor.context import Context
from hermetic_gate.supervisor.wire import Connection, Wire

Message = dict[str, Any]

_EXIT_CODE = 52  # its field in /proc/PID/stat
_MOST_SPAWNS = 100


class Runner:
    """A pytest process: a session's only one, its xdist controller, or one of its workers."""

    def __init__(self, number: int, session: int, worker: str, pid: int, connection: Connection) -> None:
        self.number = number
        self.session = session
        self.worker = worker
        self.pid = pid
        self.connection = connection
        self.pidfd: int | None = None
        self.first_tag = 0
        self.signal = 0  # makes it write its stacks, and ask whether its test is overdue
        self.phase = "collection"  # then idle, test, exit and gone
        self.subject = ""  # the file that is being collected
        self.test: str | None = None
        self.test_tag: int | None = None
        self.test_began = 0.0
        self.overdue: events.Hang | None = None
        self.spawned: list[str] = []
        self.is_explained = False  # its exit status, by tests in quarantine


class Runners:
    def __init__(self, context: Context, scratch: Scratch, processes: Processes) -> None:
        self.live: list[Runner] = []
        self.on_change: list[Callable[[Runner], None]] = []  # of phase
        self.on_death: list[Callable[[Runner], None]] = []  # before it said goodbye
        self.handlers: dict[str, Callable[[Runner, Message], None]] = {
            "test-started": self._test_started,
            "test-finished": self._test_finished,
            "owner": self._owner,
            "owner-ended": self._owner_ended,
            "phase": lambda runner, said: self._enter(runner, said["phase"], said.get("subject", "")),
            "collected": self._collected,
            "not-collected": self._not_collected,
            "spawn": self._spawn,
            "fault-declared": self._record,
            "decided": self._record,
            "provenance": self._record,
            "signal": self._signal,
            "debugger": self._debugger,
            "came-back": lambda runner, _: self._enter(runner, runner.phase),
            "session-ending": self._session_ending,
            "session-finished": lambda runner, said: self._record(
                runner, said | {"explained": runner.is_explained}
            ),
            "goodbye": self._goodbye,
        }
        self.command_pid = 0  # init tells how that one ended
        self.casualties = 0  # tests that took their interpreter with them
        self._context = context
        self._journal = context.journal
        self._owners = context.owners
        self.processes = processes
        self._by_connection: dict[Connection, Runner] = {}
        self._salt = int.from_bytes(os.urandom(2)) + 1  # a nested gate's tags are not these
        self._wire = Wire(context.loop, scratch.gate / plugin.SOCKET, self._hear)

    def drain(self) -> None:
        self._wire.drain()

    def close(self) -> None:
        self._wire.close()
        for runner in list(self.live):
            self._remove(runner)

    def time_out_tests(self, hang: events.Hang) -> None:
        for runner in self.live:
            runner.overdue = runner.overdue or hang
            self._end_test(runner, "", "")
        for kind in ("test-started", "test-finished"):
            del self.handlers[kind]  # what TERM makes of a test is no result

    def command_ended(self, pid: int, code: int) -> None:
        self._wire.accept()
        for runner in list(self.live):
            if runner.pid == pid or (runner.pidfd is None and runner.phase != "exit"):
                self._died(runner, code if runner.pid == pid else None)

    def _hear(self, connection: Connection, message: Message) -> None:
        # gate's own reading stands in for one that a faked clock has moved.
        now, said = time.monotonic(), message.get("time")
        message["time"] = said if isinstance(said, float) and self._journal.began <= said <= now else now
        if runner := self._by_connection.get(connection):
            if handler := self.handlers.get(message["event"]):
                handler(runner, message)
        elif message["event"] == "hello":
            self._greet(connection, message)
        elif message["event"] == "forked":
            text = "forked, and the child went on to run tests too; only the parent's results count"
            self._journal.add(events.Notice(f"{message['id']} {text}", warning=True))
        elif message["event"] == "again":
            for runner in self.live:
                if runner.number == message["runner"]:
                    self._by_connection[connection], runner.connection = runner, connection

    def _greet(self, connection: Connection, hello: Message) -> None:
        context = self._context
        session = hello["session"] or context.selection.session_number(hello["place"])
        if not hello["session"]:
            self._journal.add(
                events.SessionStarted(session, hello["pytest"], hello["python"], hello["site_folders"])
            )
        context.runners_so_far += 1
        runner = Runner(context.runners_so_far, session, hello["worker"], hello["pid"], connection)
        if connection.pid:
            with contextlib.suppress(AttributeError, OSError):  # this Python has no pidfd, or it has gone
                runner.pid = self.processes.from_host(connection.pid) or runner.pid
                runner.pidfd = os.pidfd_open(connection.pid)
                context.loop.watch(runner.pidfd, lambda: self._exited(runner))
        runner.first_tag = self._salt << 44 | runner.number << 26
        self._by_connection[connection] = runner
        self._owners.runner_pids[runner.pid] = runner.number
        self.live.append(runner)
        self._enter(runner, "collection")
        settles = bool(context.settings.allow_egress) or context.settings.kill_strays == "test"
        connection.can_wait = not settles
        root = str(context.project.root)
        faults = {"seed": context.settings.seed, "schedule": self._journal.ledger.trials.schedule}
        connection.reply(
            session=session,
            runner=runner.number,
            root=root,
            other_trees=list(map(str, context.request.other_trees)),
            tags=runner.first_tag,
            settles=settles,
            watched=bool(context.settings.watch),
            **faults,
        )

    def _enter(self, runner: Runner, phase: str, subject: str = "") -> None:
        runner.phase, runner.subject = phase, subject
        self._context.loop.resume(runner)
        for listener in self.on_change:
            listener(runner)

    def _record(self, runner: Runner, message: Message, kind: str | None = None) -> None:
        fields = {"event": kind or message["event"], "session": runner.session, "worker": runner.worker}
        self._journal.add(events.from_record(message | fields), message["time"])

    def _test_started(self, runner: Runner, said: Message) -> None:
        self._record(runner, said)
        runner.test, runner.test_tag, runner.test_began = said["id"], said["tag"], said["time"]
        runner.overdue, runner.spawned = None, []
        self._owners.switch(runner.number, said["tag"], said["id"], said["time"])
        self._enter(runner, "test")

    def _test_finished(self, runner: Runner, said: Message) -> None:
        if said.get("retried") or said["id"] != runner.test:
            self._record(runner, said)
            return
        if runner.overdue:
            self._end_test(runner, "", "")
        else:
            self._record(runner, said)
        self._owners.switch(runner.number, runner.first_tag, SESSION, said["time"])
        self._owner_ended(runner, {"tag": runner.test_tag, "time": said["time"]})
        runner.test = runner.test_tag = runner.overdue = None
        self._enter(runner, "idle")

    def _end_test(self, runner: Runner, outcome: str, message: str) -> None:
        """An overdue test has timed out, whatever became of it afterwards."""
        if runner.test is not None:
            hang, seconds = runner.overdue, round(time.monotonic() - runner.test_began, 6)
            how = (
                ("timed-out", seconds, hang.message, hang.detail) if hang else (outcome, seconds, message, "")
            )
            self._journal.add(events.TestFinished(runner.session, runner.test, *how))
            runner.test = None

    def _owner(self, runner: Runner, said: Message) -> None:
        self._owners.switch(runner.number, said["tag"], said["name"], said["time"])

    def _owner_ended(self, runner: Runner, said: Message) -> None:
        if owner := self._owners.tagged(said["tag"]):
            self._owners.end(owner, said["time"])

    def _collected(self, runner: Runner, said: Message) -> None:
        orders = self._context.selection.orders(runner.session, said)
        if self._is_news(runner, None):
            omitted = set(orders["omit"])
            kept = {each: place for place, each in enumerate(said["ids"]) if each not in omitted}
            positions = list(kept.values()) if self._context.settings.shard else []
            self._record(
                runner, said | {"ids": list(kept), "elsewhere": len(omitted), "positions": positions}
            )
        self._enter(runner, "collection")
        runner.connection.reply(**orders)

    def _not_collected(self, runner: Runner, said: Message) -> None:
        if self._is_news(runner, said["id"]):
            self._record(runner, said, "test-finished")

    def _is_news(self, runner: Runner, about: str | None) -> bool:
        told = self._context.selection.told
        is_news = (runner.session, about) not in told
        told.add((runner.session, about))
        return is_news

    def _spawn(self, runner: Runner, said: Message) -> None:
        runner.spawned = [*runner.spawned[-_MOST_SPAWNS:], said["program"]]

    def _signal(self, runner: Runner, said: Message) -> None:
        runner.signal = said["number"]

    def _debugger(self, runner: Runner, said: Message) -> None:
        loop = self._context.loop
        (loop.pause if said["active"] else loop.resume)("debugger" if said.get("for_good") else runner)

    def _session_ending(self, runner: Runner, said: Message) -> None:
        def answer() -> None:
            self.drain()  # its workers' last words
            selection, status = self._context.selection, said["status"]
            is_explained = (
                status == 1 and said["only_tests"] and selection.only_quarantine_failed(runner.session)
            )
            # A script around pytest must go on to its other steps, or its status could not be judged.
            runner.is_explained = is_explained and runner.pid == self.command_pid
            ran_nothing = status == PYTEST_NO_TESTS and selection.was_narrowed(runner.session)
            runner.connection.reply(excused=ran_nothing or (is_explained and not runner.is_explained))

        self._context.loop.post(answer)

    def _goodbye(self, runner: Runner, said: Message) -> None:
        if said["exits"]:
            self._enter(runner, "exit")
        else:
            self._remove(runner)

    def _exited(self, runner: Runner) -> None:
        status = self.processes.stat(runner.pid, _EXIT_CODE)  # there until its parent reaps it
        self.drain()
        if runner.pidfd is not None:
            self._context.loop.forget(runner.pidfd)
        if runner in self.live and (status is not None or runner.pid != self.command_pid):
            self._died(runner, None if status is None else os.waitstatus_to_exitcode(status))

    def _died(self, runner: Runner, code: int | None) -> None:
        if runner.test is not None and (runner.overdue or not self._context.signals.caught):
            self.casualties += 1
            how = "died" if code is None else f"exited with status {code}"
            how = f"was killed by {signal_name(-code)}" if code and code < 0 else how
            self._end_test(runner, "crashed", f"pytest {how} during this test")
        if runner.phase != "exit":
            for listener in self.on_death:
                listener(runner)
        self._remove(runner)

    def _remove(self, runner: Runner) -> None:
        self.live.remove(runner)
        self._by_connection = {each: its for each, its in self._by_connection.items() if its is not runner}
        if runner.pidfd is not None:
            self._context.loop.forget(runner.pidfd)
            os.close(runner.pidfd)
            runner.pidfd = None
        self._enter(runner, "gone")
        self._owners.end_runner(runner.number, time.monotonic())
