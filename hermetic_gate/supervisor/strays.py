"""Name and end the processes that outlive their owner."""

import math
import re
import signal
import time
from collections.abc import Callable, Sequence

from hermetic_gate.jail.launch import Jail
from hermetic_gate.jail.processes import Processes
from hermetic_gate.model.events import ProcessSeen
from hermetic_gate.model.findings import NOTE
from hermetic_gate.model.owners import COLLECTION, SESSION, Owner
from hermetic_gate.model.policy import Caller
from hermetic_gate.supervisor.command import Command
from hermetic_gate.supervisor.context import Context
from hermetic_gate.supervisor.runners import Message, Runner, Runners
from hermetic_gate.supervisor.snapshot import command_line, take_snapshot

GRACE = 1.0  # seconds that a process has to end by itself
BUSY_GRACE = 2.5  # while it is still runnable: on a busy machine, even exiting takes time
TERM_GRACE = 1.0
_MOST_ON_TIMELINE = 200
_LOOK_EVERY, _POLL = 0.25, 0.02
_WORTH_A_NOTE = 0.5  # seconds by which a process outlived its owner
# These serve the interpreter for as long as it lives, whichever test first needed them.
_HELPER = re.compile(r"(multiprocessing|loky\.backend)\.(resource_tracker|semaphore_tracker|forkserver)\b")


class Strays:
    def __init__(self, context: Context, jail: Jail, processes: Processes, runners: Runners) -> None:
        self._context = context
        self._loop = context.loop
        self._jail = jail
        self._processes = processes
        self._lingering: dict[int, Caller] = {}
        self._excused: set[Owner] = set()  # those that never had the chance to clean up
        self._ended: list[Owner] = []
        self._timer = self._loop.after(_LOOK_EVERY, self._look)
        runners.handlers["settle"] = self._settle
        runners.on_death.append(self._clear_after_death)
        runners.on_change.append(self._excuse_if_overdue)
        if context.settings.kill_strays == "test":
            context.owners.on_end.append(self._ended.append)

    def stop(self) -> None:
        self._timer.cancel()

    def sweep(self, command: Command) -> None:
        """After the command has exited."""
        self.stop()

        def is_over() -> object:
            return command.empty or self._context.signals.caught

        began = self._loop.now()
        self._loop.run_until(is_over, _POLL)
        while not is_over() and self._deserve_more_time(self._left(lambda _: True), self._loop.now() - began):
            self._loop.run_until(is_over, _POLL * 2)
        if not is_over():
            self._jail.signal_all(signal.SIGSTOP)  # so that a chain of forks holds still to be named
            self._loop.run_until(lambda: False, _POLL * 2)
            self._name(self._left(lambda _: True))
        self._note_those_gone(alive=set())

    def _left(self, is_wanted: Callable[[Owner], bool]) -> list[int]:
        now, runners = time.monotonic(), self._context.owners.runner_pids
        pids = self._processes.pids()
        return [pid for pid in pids if pid not in runners and is_wanted(self._processes.owner(pid, now))]

    def _deserve_more_time(self, pids: Sequence[int], waited: float) -> bool:
        states = map(self._processes.state, pids)
        return waited < GRACE or (waited < BUSY_GRACE and any(state in ("R", "D") for state in states))

    def _is_innocent(self, pid: int) -> bool:
        return not self._processes.argv(pid) or self._is_helper(pid)

    def _is_helper(self, pid: int) -> bool:
        """Of multiprocessing. A fork server's workers have its command line."""
        argv = self._processes.argv(pid)
        if not _HELPER.search(" ".join(argv)):
            return False
        return self._processes.argv(self._processes.stat(pid, 4) or 1) != argv

    def _name(self, pids: Sequence[int]) -> None:
        wanted, now = set(pids), time.monotonic()
        for process in take_snapshot(self._processes):
            if (
                process.pid in wanted
                and process.owner not in self._excused
                and not self._is_innocent(process.pid)
            ):
                self._lingering.pop(process.pid, None)
                caller = self._processes.caller(process.pid, now, self._context.policy.names_programs)
                facts = {"age": round(process.age, 2), "process_group": process.group}
                caller = caller or Caller(process.owner, process.pid, process.argv)
                if len(self._context.journal.ledger.processes) < _MOST_ON_TIMELINE:
                    seen = ProcessSeen(
                        process.owner.name, process.pid, process.command_line[:200], round(process.age, 2)
                    )
                    self._context.journal.add(seen)
                self._context.tally.add("stray", caller, process.command_line, None, 1, **facts)

    def _look(self) -> None:
        long_ago = time.monotonic() - _WORTH_A_NOTE
        # An xdist worker that has finished waits for the others.
        left = self._left(lambda owner: (owner.ended or math.inf) < long_ago and owner.name != SESSION)
        for pid in left:
            caller = None if pid in self._lingering else self._processes.caller(pid, long_ago, False)
            if caller and caller.owner not in self._excused and not self._is_innocent(pid):
                self._lingering[pid] = caller
        self._note_those_gone(alive=set(left))
        self._context.tally.flush()
        self._timer = self._loop.after(_LOOK_EVERY * (1 + len(left) // 100), self._look)

    def _note_those_gone(self, alive: set[int]) -> None:
        for pid in self._lingering.keys() - alive:
            caller = self._lingering.pop(pid)
            self._context.tally.add("stray", caller, command_line(list(caller.argv)), NOTE)

    def _settle(self, runner: Runner, _: Message) -> None:
        """The runner waits for the answer, so the next test finds the ports free."""
        owners = {owner for owner in self._ended if owner.runner == runner.number} - self._excused
        self._ended[:] = [owner for owner in self._ended if owner.runner != runner.number]
        owners = {owner for owner in owners if owner.name not in (SESSION, COLLECTION)}
        began = self._loop.now()

        def check(termed_at: float | None) -> None:
            left = self._left(owners.__contains__) if owners else []
            pids = [pid for pid in left if not (self._processes.has_ended(pid) or self._is_helper(pid))]
            now = self._loop.now()
            if not pids or (termed_at and now - termed_at > 3 * TERM_GRACE):
                runner.connection.reply()
                return
            if termed_at is None and not self._deserve_more_time(pids, now - began):
                self._name(pids)
                for number in (signal.SIGTERM, signal.SIGCONT):
                    self._jail.signal_each(pids, number)
                termed_at = now
            elif termed_at and now - termed_at > TERM_GRACE:
                self._jail.signal_each(pids, signal.SIGKILL)
            self._loop.after(_POLL, lambda: check(termed_at))

        self._loop.post(lambda: check(None))  # after the ended owner's connections are closed

    def _excuse_if_overdue(self, runner: Runner) -> None:
        if runner.overdue and (owner := self._context.owners.tagged(runner.test_tag)):
            self._excused.add(owner)

    def _clear_after_death(self, runner: Runner) -> None:
        """Its fixtures will never be torn down, and whoever takes over may need their ports."""
        orphaned = self._context.owners.unfinished(runner.number)
        self._excused.update(orphaned)
        self._jail.signal_each(self._left(set(orphaned).__contains__), signal.SIGKILL)
