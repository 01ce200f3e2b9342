"""One round of a job: the command, once, in a fresh jail."""

import contextlib
import importlib
import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from hermetic_gate.adapters.additions import Addition, with_additions
from hermetic_gate.adapters.base import Adapter, Tap
from hermetic_gate.adapters.facts import Facts, Wrote
from hermetic_gate.adapters.lines import Lines
from hermetic_gate.adapters.lookout import Lookout
from hermetic_gate.adapters.shims import Switchboard
from hermetic_gate.engine.command import Command
from hermetic_gate.engine.enforcer import Enforcer
from hermetic_gate.engine.output import Output
from hermetic_gate.engine.signals import Signals
from hermetic_gate.engine.terminal import Terminal
from hermetic_gate.engine.tracker import Stopping
from hermetic_gate.jail.launch import Jail
from hermetic_gate.jail.plan import Plan, prepare
from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.job import Job
from hermetic_gate.loop import Loop
from hermetic_gate.model import events
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.owners import Owners
from hermetic_gate.model.policy import Policy
from hermetic_gate.model.selection import Selection
from hermetic_gate.model.tally import Tally
from hermetic_gate.observers import strays
from hermetic_gate.observers.leftovers import Leftovers
from hermetic_gate.observers.properties import Properties
from hermetic_gate.record.journal import Journal
from hermetic_gate.reports.console import say
from hermetic_gate.reports.formats import load_writers

if TYPE_CHECKING:
    from hermetic_gate.observers.tracing import Tracing

_BORDER = "hermetic_gate.observers.egress"  # imported while the launcher builds the jail, which saves 10 ms


class Rounds(NamedTuple):
    """Plays the rounds of one job."""

    job: Job
    journal: Journal
    loop: Loop
    signals: Signals
    owners: Owners
    policy: Policy
    tally: Tally
    selection: Selection
    adapter_kinds: Sequence[type[Adapter]]
    deadline: float  # on the loop's clock

    @property
    def is_cut_short(self) -> bool:
        ledger = self.journal.ledger
        return bool(self.signals.caught or ledger.timed_out or ledger.refused)

    def tell(self, text: str) -> None:
        if not self.job.quiet:
            say(f"gate: {text}")

    def play(self) -> None:
        """What is entered here is left in the opposite order: adapters finish, observers report, the jail goes."""
        job, journal, loop = self.job, self.journal, self.loop
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(scratch_folder(job.project.tree))
            plan = prepare(job.project, job.settings, job.environ, scratch, job.checkout)
            adapters = [kind(job, plan) for kind in self.adapter_kinds]
            additions = _add_to_plan(plan, job, adapters)
            lines = Lines(loop)
            output = stack.enter_context(Output(loop, [lines.feed, journal.log_output], job.quiet))
            tracing = self._tracing(plan)
            jail = stack.enter_context(Jail(plan, output.streams, tracing.before_exec if tracing else None))

            # The launcher is at work until `wait_until_built`.
            stack.callback(self.owners.on_end.clear)
            stack.callback(loop.cancel_timers)
            stack.callback(self.tally.flush)
            leftovers = Leftovers(job, plan, journal, self.owners, self.tally)
            egress = importlib.import_module(_BORDER) if plan.isolation == "namespaces" else None
            load_writers()
            leftovers.wait_for_baseline()
            if not journal.ledger.round:
                removed = job.environ.keys() - plan.environ.keys()
                journal.add(events.EnvironmentBuilt(sorted(plan.environ), sorted(removed)))
            jail.wait_until_built()
            for notice in jail.notices:
                journal.add(events.Notice(notice))

            tap = self._tap(jail, lines, adapters, additions)
            tap.switchboard.open(tap)
            enforcer = Enforcer(tap, adapters, 0 in output.streams.terminal, self.tell)
            for adapter in adapters:
                adapter.attach(tap)
                stack.callback(adapter.close)
            stack.callback(tap.switchboard.close)
            tap.facts.listen(Wrote, leftovers.hear_write)
            stack.enter_context(leftovers)
            if egress:
                stack.enter_context(egress.watch_border(jail, tap, self.tally, enforcer.drain))
            if tracing:
                stack.enter_context(tracing.watching(tap, enforcer.drain))
            stack.enter_context(Properties(job, plan, loop, journal.ledger, journal.add))
            terminal = None
            if output.streams.terminal:
                terminal = stack.enter_context(Terminal(loop, jail.fds["terminal"], output.streams.terminal))
            command = stack.enter_context(contextlib.closing(Command(loop, jail, self.signals, terminal)))
            left_behind = strays.Strays(tap, self.tally)

            journal.add(events.RoundStarted(journal.ledger.round + 1))
            try:
                command.start()
            except Refusal as refusal:
                raise tracing.explain(refusal) if tracing else refusal from None
            for adapter in adapters:
                adapter.command_started(jail.command_pid)
            output.start(jail.fds.get("terminal"))
            self._see_it_end(command, adapters, enforcer, left_behind)
            output.drain(gives_up=lambda: self.is_cut_short)
            tap.switchboard.drain()
            _finish(adapters, tap.lookout.missed(), self.is_cut_short)

    def _tracing(self, plan: Plan) -> "Tracing | None":
        if not self.job.settings.watch and plan.isolation != "tracer":
            return None
        from hermetic_gate.observers.tracing import Tracing  # late: it needs Linux, and few runs need it

        return Tracing(self.job, plan, self.loop, self.tally)

    def _tap(
        self, jail: Jail, lines: Lines, adapters: Sequence[Adapter], additions: Sequence[Addition]
    ) -> Tap:
        processes = jail.processes(self.owners)
        patterns = {
            name: pattern for each in adapters for name, pattern in each.runners.items() if each.wants(name)
        }
        return Tap(
            loop=self.loop,
            processes=processes,
            signal=jail.signal_each,
            lines=lines,
            ledger=self.journal.ledger,
            owners=self.owners,
            policy=self.policy,
            selection=self.selection,
            additions=additions,
            switchboard=Switchboard(jail.plan),
            lookout=Lookout(self.loop, processes, patterns),
            facts=Facts(),
            record=self.journal.add,
        )

    def _see_it_end(
        self, command: Command, adapters: Sequence[Adapter], enforcer: Enforcer, left_behind: strays.Strays
    ) -> None:
        caught, timeout = self.signals.caught, self.job.settings.timeout
        self.loop.run_until(
            lambda: command.code is not None or caught, max(self.deadline - self.loop.now(), 0)
        )
        enforcer.handle(Stopping(is_interrupted=bool(caught)))
        left_behind.stop()
        self.loop.resume_all()
        if caught:
            self.journal.add(events.Interrupted(caught[0]))
            if caught[0] == signal.SIGINT:
                command.interrupt()
            command.end_everything()
        elif command.code is None:
            self.journal.add(events.RunTimedOut(timeout))
            enforcer.time_out_run(timeout)
            command.end_everything()
        else:
            for adapter in adapters:
                adapter.command_ended(command.code)
            left_behind.sweep(lambda: command.empty or caught, command.freeze)
            command.end_everything(strays.TERM_GRACE)
        code = -signal.SIGKILL if command.code is None else command.code
        self.journal.add(events.CommandEnded(128 - code, -code) if code < 0 else events.CommandEnded(code))


def _add_to_plan(plan: Plan, job: Job, adapters: Sequence[Adapter]) -> list[Addition]:
    additions: dict[Addition, None] = {}
    for adapter in adapters:
        try:
            launch = adapter.prepare()
        except OSError as error:
            raise plan.scratch.refusal(error) from None
        plan.environ.update(launch.variables)
        additions |= dict.fromkeys(launch.additions)
        for mount in launch.mounts:
            plan.view.add(mount)
    for mount in job.mounts:
        plan.view.add(mount)
    plan.environ.update(with_additions(plan.environ, additions))
    return list(additions)


def _finish(adapters: Sequence[Adapter], missed: set[str], is_cut_short: bool) -> None:
    for adapter in adapters:
        adapter.finish(is_cut_short)
        if not is_cut_short:
            for runner in missed.intersection(adapter.runners):
                adapter.was_missed(runner)
