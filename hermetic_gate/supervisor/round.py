"""One round of a run: the command, once, in a fresh jail."""

import contextlib
import os
import re
import signal
from typing import TYPE_CHECKING

from hermetic_gate.jail.launch import Jail
from hermetic_gate.jail.plan import prepare
from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.model import events
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.outcomes import FAILING
from hermetic_gate.model.owners import SESSION
from hermetic_gate.supervisor import strays
from hermetic_gate.supervisor.command import Command
from hermetic_gate.supervisor.context import Context
from hermetic_gate.supervisor.deadlines import Deadlines
from hermetic_gate.supervisor.leftovers import Leftovers
from hermetic_gate.supervisor.other_runners import OtherRunners
from hermetic_gate.supervisor.output import Output
from hermetic_gate.supervisor.preloading import preload
from hermetic_gate.supervisor.properties import Properties
from hermetic_gate.supervisor.runners import Message, Runner, Runners
from hermetic_gate.supervisor.sightings import Sightings
from hermetic_gate.supervisor.terminal import Terminal

if TYPE_CHECKING:
    from hermetic_gate.egress.blame import Blame
    from hermetic_gate.egress.border import Border
    from hermetic_gate.supervisor.watching import Watching

_STARTS_PYTEST = re.compile(r"(^|^\S*/| -m ?| run )py\.?test(?!.* (--version|--help|-h|--markers)\b)( |$)")
_MOST_HINTED = 200


class Round:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._journal = context.journal
        self._border: Border | None = None
        self._watching: Watching | None = None
        self._sightings = Sightings(lambda lines: context.loop.post(lambda: self._hear_go(lines)))

    def play(self) -> bool:
        """Returns whether a test took its interpreter with it."""
        with contextlib.ExitStack() as stack:
            self._build(stack)
            self._journal.add(events.RoundStarted(self._journal.ledger.round + 1))
            try:
                self._command.start()
            except Refusal as refusal:
                raise self._watching.explain(refusal) if self._watching else refusal from None
            self._runners.command_pid = self._jail.command_pid
            self._output.start(self._jail.fds.get("terminal"))
            self._see_it_end()
            self._account()
        return self._runners.casualties > 0

    def _build(self, stack: contextlib.ExitStack) -> None:
        context, loop = self._context, self._context.loop
        scratch = stack.enter_context(scratch_folder(context.project.tree))
        plan = prepare(context.project, context.settings, scratch, context.request.checkout)
        for mount in context.request.mounts:
            plan.view.add(mount)
        self._output = stack.enter_context(Output(loop, self._hear_output, context.request.quiet))
        if context.settings.watch or plan.isolation == "tracer":
            from hermetic_gate.supervisor.watching import Watching

            self._watching = Watching(context, plan)
        before_exec = self._watching.before_exec if self._watching else lambda: None
        jail = self._jail = stack.enter_context(Jail(plan, self._output.streams, before_exec))
        self._leftovers = Leftovers(context, scratch.home, plan.environ["HOME"])
        self._others = OtherRunners(context, plan)
        self._properties = Properties(context, plan)
        stack.callback(context.owners.on_end.clear)
        preload(context.settings.isolation == "namespaces")
        self._leftovers.wait_for_baseline()
        if not self._journal.ledger.round:
            removed = os.environ.keys() - plan.environ.keys()
            self._journal.add(events.EnvironmentBuilt(sorted(plan.environ), sorted(removed)))
        jail.wait_until_built()
        for notice in jail.notices:
            self._journal.add(events.Notice(notice))

        self._processes = jail.processes(context.owners)
        self._runners = stack.enter_context(contextlib.closing(Runners(context, scratch, self._processes)))
        self._runners.handlers["write"] = self._leftovers.hear_write
        self._deadlines = Deadlines(context, jail, self._processes, self._runners)
        self._strays = strays.Strays(context, jail, self._processes, self._runners)
        stack.callback(loop.cancel_timers)
        self._watch_border(stack)
        if self._watching:
            stack.callback(self._watching.tracer.close)
            self._watching.start(self._runners)
        terminal = None
        if self._output.streams.terminal:
            terminal = stack.enter_context(
                Terminal(loop, jail.fds["terminal"], self._output.streams.terminal)
            )
        self._command = stack.enter_context(
            contextlib.closing(Command(loop, jail, context.signals, terminal))
        )

    def _watch_border(self, stack: contextlib.ExitStack) -> None:
        context, jail = self._context, self._jail
        if jail.plan.isolation == "namespaces":
            from hermetic_gate.egress.border import Border

            self._border = Border(
                context.loop, jail.fds, jail.plan.openings, context.policy, context.tally, self._blame()
            )
        elif jail.plan.isolation == "tracer" and self._watching:
            from hermetic_gate.egress.checkpoint import Checkpoint
            from hermetic_gate.trace.sends import Sends

            checkpoint = Checkpoint(
                context.loop, context.policy, context.tally, self._blame(), self._watching.caller
            )
            stack.callback(context.tally.flush)
            stack.callback(checkpoint.close)
            Sends(self._watching.tracer, checkpoint.decide, checkpoint.is_of_interest)

    def _blame(self) -> "Blame":
        from hermetic_gate.egress.blame import Blame, Dial

        owners = self._context.owners
        blame = Blame(owners, self._processes, self._runners.drain, self._context.policy.names_programs)

        def hear_dial(runner: Runner, said: Message) -> None:
            if owner := owners.tagged(said["tag"]):
                blame.expect(said["host"], Dial(owner, runner.pid, said["port"], said["location"]))

        self._runners.handlers["dial"] = hear_dial
        return blame

    def _hear_output(self, stream: int, data: bytes) -> None:
        self._journal.log.write(data)
        self._sightings.feed(stream, data)

    def _hear_go(self, lines: list[bytes]) -> None:
        if not self._runners.live:  # or else a test of pytest's has printed them
            self._others.hear_go(lines)

    def _see_it_end(self) -> None:
        context, command, caught = self._context, self._command, self._context.signals.caught
        context.loop.run_until(lambda: command.code is not None or caught, context.time_left)
        self._deadlines.stop()
        self._strays.stop()
        context.loop.resume_all()
        if caught:
            self._journal.add(events.Interrupted(caught[0]))
            if caught[0] == signal.SIGINT:
                command.interrupt()
            command.end_everything()
        elif command.code is None:
            self._journal.add(events.RunTimedOut(context.settings.timeout))
            self._journal.add(hang := self._deadlines.diagnose_run(context.settings.timeout))
            self._runners.time_out_tests(hang)
            command.end_everything()
        else:
            self._runners.command_ended(self._jail.command_pid, command.code)
            self._strays.sweep(command)
            command.end_everything(strays.TERM_GRACE)
        code = -signal.SIGKILL if command.code is None else command.code
        self._journal.add(events.CommandEnded(128 - code, -code) if code < 0 else events.CommandEnded(code))
        self._output.drain(gives_up=lambda: context.is_cut_short)

    def _account(self) -> None:
        ledger = self._journal.ledger
        self._runners.drain()
        self._others.record()
        self._properties.record()
        if self._watching:
            self._watching.finish()
        if self._context.settings.isolation == "namespaces":
            self._suggest_openings()
        if self._border and (lost := self._border.close()):
            self._journal.add(events.PacketsDropped(lost))
        self._leftovers.report()
        self._context.tally.flush()
        looks_like_pytest = (
            _STARTS_PYTEST.search(" ".join(self._jail.plan.command)) or self._sightings.shows_pytest()
        )
        if not ledger.sessions and looks_like_pytest and not self._sightings.shows_another_gate():
            self._journal.add(events.PluginMissed())

    def _suggest_openings(self) -> None:
        from hermetic_gate.supervisor.hints import lost_outputs, path_hints, port_hints

        ledger, plan = self._journal.ledger, self._jail.plan
        for text in lost_outputs(plan.command, plan.view) if ledger.round == 1 else ():
            self._journal.add(events.Notice(text))
        failures = {
            test_id: f"{attempts[-1].message}\n{attempts[-1].detail}"
            for session in ledger.sessions.values()
            for test_id, attempts in session.attempts.items()
            if attempts and attempts[-1].outcome in FAILING and attempts[-1].round == ledger.round
        }
        if not failures and ledger.command_ends[-1].status != 0:
            failures[SESSION] = self._sightings.tail
        for owner, failure in list(failures.items())[:_MOST_HINTED]:
            hints = path_hints(failure, plan.view)
            for dialler, ports in self._border.refused_locally().items() if self._border else ():
                if dialler == owner or (dialler.startswith("fixture:") and f"def {dialler[8:]}(" in failure):
                    hints += port_hints(dialler, ports)
            for hint in hints:
                self._journal.add(events.Hint(owner, hint))
