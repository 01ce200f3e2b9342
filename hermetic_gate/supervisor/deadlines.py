"""Bound each test, the collection of each file, and pytest's exit, from outside pytest."""

import contextlib
import re
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from hermetic_gate.jail.launch import Jail
from hermetic_gate.jail.processes import Processes
from hermetic_gate.loop import Timer
from hermetic_gate.model import events
from hermetic_gate.model.owners import COLLECTION, SESSION
from hermetic_gate.model.values import spell_duration
from hermetic_gate.plugin import stacks_file
from hermetic_gate.reports.console import plain
from hermetic_gate.supervisor.context import Context
from hermetic_gate.supervisor.runners import Runner, Runners
from hermetic_gate.supervisor.snapshot import Process, take_snapshot

COME_BACK = 2.5  # seconds for the interpreter to return after its test was interrupted
_TEARDOWN = 30.0  # at most, for the teardown of a test that timed out
_STACKS_POLL, _STACKS_POLLS = 0.02, 15
_LONGEST_STACKS = 32_000
_AT_A_PROMPT = re.compile(r'db\.py", line \d+ in (interaction|dispatch_line)')
_OWN_FRAMES = re.compile(r'^  File "[^"]*/(_pytest|pluggy|xdist|execnet)/.*\n', re.MULTILINE)


class Deadlines:
    def __init__(self, context: Context, jail: Jail, processes: Processes, runners: Runners) -> None:
        self._context = context
        self._loop = context.loop
        self._jail = jail
        self._processes = processes
        self._runners = runners
        self._folder = str(jail.plan.scratch.gate)
        self._timers: dict[Runner, list[Timer]] = {}
        self._is_on = True
        self._held: dict[Runner, bool] = {}  # those under diagnosis, and whether each is waiting for its end
        runners.on_change.append(self._set)
        runners.handlers["interrupted"] = self._answer

    def stop(self) -> None:
        self._is_on = False
        for runner in list(self._timers):
            self._set(runner)

    def diagnose_run(self, seconds: float) -> events.Hang:
        live = [runner for runner in self._runners.live if runner.pid]
        everyone = take_snapshot(self._processes)
        subjects = {runner.pid: runner.test or "pytest" for runner in live if runner.phase != "idle"}
        spawned = [program for runner in live for program in runner.spawned]
        explanation, tree = self._diagnose(everyone, everyone, subjects, spawned)
        stacks: list[str] = []
        self._held |= dict.fromkeys(live, False)  # for good: TERM comes next
        self._collect_stacks(live, stacks.append)
        self._loop.run_until(lambda: stacks)
        return events.Hang(SESSION, "run", seconds, explanation, tree, stacks[0])

    def _set(self, runner: Runner) -> None:
        for timer in self._timers.pop(runner, ()):
            timer.cancel()
        settings = self._context.settings
        is_bounded = runner.phase in ("test", "collection") or (runner.phase == "exit" and not runner.worker)
        if not self._is_on or not is_bounded:
            return
        bound = self._context.selection.bounds.get(runner.test or "", settings.test_timeout)
        if runner.overdue:
            self._after(runner, max(min(bound, _TEARDOWN), COME_BACK), lambda: self._kill(runner))
            return
        self._after(runner, bound, lambda: self._expire(runner, bound))
        if settings.slow_after < bound:
            self._after(runner, settings.slow_after, lambda: self._announce(runner))

    def _after(self, runner: Runner, seconds: float, action: Callable[[], None]) -> None:
        def unless_it_moved_on() -> None:
            self._runners.drain()
            if timer in self._timers.get(runner, ()):
                action()

        timer = self._loop.after(seconds, unless_it_moved_on)
        self._timers.setdefault(runner, []).append(timer)

    def _announce(self, runner: Runner) -> None:
        explanation, _ = self._examine(runner)
        what = runner.test or f"pytest's {runner.phase}"
        so_far = spell_duration(self._context.settings.slow_after)
        self._context.tell(f"{plain(what, 300)} has taken {so_far} so far: {plain('; '.join(explanation))}")

    def _expire(self, runner: Runner, bound: float) -> None:
        explanation, tree = self._examine(runner)  # before a signal disturbs what it waits for
        owner = runner.test or (COLLECTION if runner.phase == "collection" else SESSION)
        if runner.phase == "collection" and runner.subject:
            explanation.append(f"pytest was collecting {runner.subject}")
        hang = runner.overdue = events.Hang(owner, runner.phase, bound, explanation, tree, "")
        self._held[runner] = False
        self._collect_stacks([runner], lambda stacks: self._act(runner, hang._replace(stacks=stacks)))

    def _act(self, runner: Runner, hang: events.Hang) -> None:
        if _AT_A_PROMPT.search(hang.stacks):  # a debugger that pytest does not know of
            runner.overdue = None
            self._loop.pause(runner)
        elif hang.phase != "test":
            self._context.journal.add(hang)
            for each in self._runners.live:  # or xdist would start one worker after another
                if each.session == runner.session:
                    self._kill(each)
            return
        else:
            self._context.journal.add(hang)
            if runner.overdue:
                runner.overdue = hang
                self._kill_processes_of(runner, rounds=3)
                self._after(runner, COME_BACK, lambda: self._kill(runner))
        if self._held.pop(runner, False):
            self._answer(runner)

    def _answer(self, runner: Runner, _: object = None) -> None:
        """The runner waits in its signal handler to hear what its test fails with."""
        if runner in self._held:
            self._held[runner] = True
        else:
            runner.connection.reply(
                message=runner.overdue and runner.test and f"gate: {runner.overdue.message}"
            )

    def _kill_processes_of(self, runner: Runner, rounds: int) -> None:
        """Whole groups where they are the test's own, and again, for what was being forked meanwhile."""
        owner, now = self._context.owners.tagged(runner.test_tag), time.monotonic()
        pids = {
            pid
            for pid in self._processes.pids()
            if pid != runner.pid and self._processes.owner(pid, now) is owner
        }
        if pids:
            groups = [-pid for pid in pids if self._processes.stat(pid, 5) == pid]
            self._jail.signal_each([*groups, *pids], signal.SIGKILL)
            if rounds > 1:
                self._after(runner, 0.05, lambda: self._kill_processes_of(runner, rounds - 1))

    def _kill(self, runner: Runner) -> None:
        if runner.pid:
            self._jail.signal_each([runner.pid], signal.SIGKILL)

    def _examine(self, runner: Runner) -> tuple[list[str], list[str]]:
        everyone = take_snapshot(self._processes)
        owners = self._context.owners
        own = {owners.tagged(runner.test_tag), owners.at(runner.number, time.monotonic())}
        suspects = [
            process
            for process in everyone
            if process.owner in own or (runner.test is None and process.owner.runner == runner.number)
        ]
        return self._diagnose(
            everyone, suspects, {runner.pid: "the test" if runner.test else "pytest"}, runner.spawned
        )

    def _diagnose(
        self,
        everyone: list[Process],
        suspects: list[Process],
        subjects: dict[int, str],
        spawned: Sequence[str],
    ) -> tuple[list[str], list[str]]:
        from hermetic_gate.supervisor.diagnosis import Diagnosis

        diagnosis = Diagnosis(self._processes, everyone, suspects, subjects, spawned)
        return diagnosis.explanation(), diagnosis.tree()

    def _collect_stacks(self, runners: list[Runner], then: Callable[[str], None]) -> None:
        files = [Path(stacks_file(self._folder, runner.number)) for runner in runners if runner.signal]
        for runner in runners:
            with contextlib.suppress(OSError):
                if runner.signal:
                    Path(stacks_file(self._folder, runner.number)).write_bytes(b"")
                    self._jail.signal_each([runner.pid], runner.signal)

        def poll(before: list[str], polls: int) -> None:
            texts = [file.read_text(errors="replace") if file.exists() else "" for file in files]
            if polls and (texts != before or not all(texts)):
                self._loop.after(_STACKS_POLL, lambda: poll(texts, polls - 1))
            else:
                then(_OWN_FRAMES.sub("", "\n".join(texts))[:_LONGEST_STACKS].strip())

        poll([], _STACKS_POLLS)
