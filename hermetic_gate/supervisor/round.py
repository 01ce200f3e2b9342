"""One round of a run: the command, once, in a fresh jail."""

import contextlib
import os
import signal
from typing import NamedTuple

from hermetic_gate import plugin
from hermetic_gate.jail.launch import Jail
from hermetic_gate.jail.plan import Plan, prepare
from hermetic_gate.jail.scratch import scratch_folder
from hermetic_gate.loop import Loop
from hermetic_gate.model import events
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.values import spell_duration
from hermetic_gate.project.layout import Project
from hermetic_gate.supervisor.command import Command
from hermetic_gate.supervisor.journal import Journal
from hermetic_gate.supervisor.output import Output
from hermetic_gate.supervisor.runners import Runners
from hermetic_gate.supervisor.signals import Signals
from hermetic_gate.supervisor.terminal import Terminal


class Context(NamedTuple):
    """What the rounds of a run share."""

    project: Project
    settings: Settings
    journal: Journal
    loop: Loop
    signals: Signals


def play_round(context: Context) -> None:
    project, settings, journal, loop, signals = context
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder(project.tree))
        plan = prepare(project, settings, scratch)
        output = stack.enter_context(Output(loop, lambda _, data: journal.log.write(data)))
        jail = stack.enter_context(Jail(plan, output.streams))
        _record_environment(journal, plan)
        runners = Runners(loop, journal, scratch.gate / plugin.SOCKET, project.root)
        stack.callback(runners.close)
        jail.wait_until_built()
        for notice in jail.notices:
            journal.add(events.Notice(notice))
        if settings.isolation == "namespaces":
            from hermetic_gate.egress.border import Border

            stack.enter_context(Border(loop, jail.fds))
        terminal = None
        if output.streams.terminal:
            terminal = stack.enter_context(Terminal(loop, jail.fds["terminal"], output.streams.terminal))
        command = Command(loop, jail, signals, terminal)
        stack.callback(command.close)
        journal.add(events.RoundStarted(journal.ledger.round + 1))
        command.start()
        output.start(jail.fds.get("terminal"))

        loop.run_until(lambda: command.code is not None or signals.caught, settings.timeout)
        if signals.caught:
            journal.add(events.Interrupted(signals.caught[0]))
            if signals.caught[0] == signal.SIGINT:
                command.interrupt()
        elif command.code is None:
            journal.add(events.RunTimedOut(settings.timeout))
            message = f"still running at the run's time limit of {spell_duration(settings.timeout)}"
            runners.end_running_tests("timed-out", message)
        else:
            runners.end_running_tests("crashed", "pytest died during this test")
        command.end_everything()
        code = -signal.SIGKILL if command.code is None else command.code
        journal.add(events.CommandEnded(128 - code, -code) if code < 0 else events.CommandEnded(code))
        output.drain(gives_up=lambda: signals.caught or journal.ledger.timed_out)


def _record_environment(journal: Journal, plan: Plan) -> None:
    journal.add(
        events.EnvironmentBuilt(sorted(plan.environ), sorted(os.environ.keys() - plan.environ.keys()))
    )
