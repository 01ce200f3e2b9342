"""The part of a round in which the jail stands: attach to it, start its services and the command, and see it end."""

import contextlib
import signal
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from hermetic_gate.adapters.base import Adapter, Tap
from hermetic_gate.adapters.facts import Spawned, Wrote
from hermetic_gate.adapters.lines import Lines
from hermetic_gate.engine.command import TERM_GRACE, Command, NeverStarted
from hermetic_gate.engine.enforcer import Enforcer
from hermetic_gate.engine.output import Output
from hermetic_gate.engine.terminal import Terminal
from hermetic_gate.engine.tracker import Stopping
from hermetic_gate.jail.launch import Jail
from hermetic_gate.model import events
from hermetic_gate.model.conditions import timing_of, value_of
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.masking import mask_in_prose, mask_values
from hermetic_gate.observers import strays
from hermetic_gate.observers.hints import giving_hints
from hermetic_gate.observers.leftovers import Leftovers
from hermetic_gate.observers.opens import Opens
from hermetic_gate.observers.properties import Properties
from hermetic_gate.record.journal import Journal

if TYPE_CHECKING:
    from hermetic_gate.egress.border import Border
    from hermetic_gate.engine.round import Rounds
    from hermetic_gate.engine.services import Services
    from hermetic_gate.observers.tracing import Tracing


class Stage(NamedTuple):
    """What was made before the jail."""

    jail: Jail
    tap: Tap
    adapters: Sequence[Adapter]
    output: Output
    leftovers: Leftovers
    tracing: "Tracing | None"
    plain_environ: Mapping[str, str]  # the command's variables, without the adapters'


def attend(rounds: "Rounds", stage: Stage, stack: contextlib.ExitStack) -> None:
    jail, tap, adapters, output, _, tracing, _ = stage
    enforcer = Enforcer(tap, adapters, 0 in output.streams.terminal, rounds.tell)
    borders = _attach(rounds, stage, enforcer, stack)
    terminal = None
    if output.streams.terminal:
        terminal = stack.enter_context(Terminal(tap.loop, jail.fds["terminal"], output.streams))
    command = stack.enter_context(
        contextlib.closing(Command(tap.loop, jail, tap.processes, rounds.signals, terminal))
    )
    opens = stack.enter_context(contextlib.closing(Opens(rounds.job.watched)))

    def tell_adapters(pid: int) -> None:
        for adapter in adapters:
            adapter.command_started(pid)

    try:
        with _further_jails(stage, command, borders, stack):
            services = _start_services(rounds, stage, command, stack)
        left_behind = strays.Strays(tap, rounds.tally)
        tap.record(events.RoundStarted(tap.ledger.round + 1))
        command.start(tell_adapters)
    except Refusal as refusal:
        raise tracing.explain(refusal) if tracing else refusal from None
    output.start(jail.fds.get("terminal"))
    ended = _see_it_end(rounds, command, adapters, enforcer, left_behind, services)
    ended, moment = ended._replace(read=opens.read()), time.monotonic()
    output.drain(gives_up=lambda: rounds.was_stopped)
    tap.record(_with_evidence(ended, rounds.journal, tap.lines, services), moment)
    tap.switchboard.drain()
    _finish(adapters, tap.lookout.missed(), rounds.was_stopped)
    if closures := tap.policy.closures:
        from hermetic_gate.model.tenure import explain  # late: few runs have any

        for event in list(explain(closures, tap.ledger)):
            tap.record(event)
        closures.clear()


def _attach(
    rounds: "Rounds", stage: Stage, enforcer: Enforcer, stack: contextlib.ExitStack
) -> "Sequence[Border]":
    tap, plan, borders = stage.tap, stage.jail.plan, []
    tap.switchboard.open(tap)
    for adapter in stage.adapters:
        adapter.attach(tap)
        stack.callback(adapter.close)
    stack.callback(tap.switchboard.close)
    tap.facts.listen(Wrote, stage.leftovers.hear_write)
    tap.facts.listen(Spawned, stage.leftovers.hear_spawn)
    stack.enter_context(stage.leftovers)
    stack.enter_context(giving_hints(rounds.job, plan, tap))
    if plan.isolation == "namespaces":
        from hermetic_gate.observers.egress import watch_border  # late: it needs Linux

        borders = stack.enter_context(watch_border(stage.jail, tap, rounds.tally, enforcer.drain))
    if stage.tracing:
        stack.enter_context(stage.tracing.watching(tap, enforcer.drain))
    stack.enter_context(Properties(rounds.job, plan, tap.loop, tap.ledger, tap.record))
    if load := timing_of(value_of(rounds.job.settings.conditions, "timing")).load:
        from hermetic_gate.observers.load import busy_processes  # late: few runs need it

        stack.enter_context(busy_processes(load, plan.limits.cpus))
    return borders


def _further_jails(
    stage: Stage, command: Command, borders: "Sequence[Border]", stack: contextlib.ExitStack
) -> contextlib.AbstractContextManager[None]:
    """Start the services in the block."""
    if not stage.jail.further:
        return contextlib.nullcontext()
    from hermetic_gate.engine.further import FurtherJails  # late: few runs have any

    further = FurtherJails(stage.jail.plan, stage.tap, command)
    stack.callback(further.look_at_disputed_files)
    for border, porter in zip(borders[1:], further.start_porters(), strict=True):
        border.look_through(porter)
    return further.while_services_start()


def _start_services(
    rounds: "Rounds", stage: Stage, command: Command, stack: contextlib.ExitStack
) -> "Services | None":
    if not rounds.job.settings.services:
        return None
    from hermetic_gate.engine.services import Services  # late: few runs have any

    services = Services(rounds, stage.tap, command, stage.jail.plan, stage.plain_environ, stage.leftovers)
    stack.callback(services.stop)  # if the command never starts
    services.start()
    if rounds.signals.caught:
        raise NeverStarted
    return services


def _see_it_end(
    rounds: "Rounds",
    command: Command,
    adapters: Sequence[Adapter],
    enforcer: Enforcer,
    left_behind: strays.Strays,
    services: "Services | None",
) -> events.CommandEnded:
    loop, record = rounds.loop, rounds.journal.add
    caught, timeout = rounds.signals.caught, rounds.job.settings.timeout
    loop.run_until(lambda: command.code is not None or caught, max(rounds.deadline - loop.now(), 0))
    enforcer.handle(Stopping(is_interrupted=bool(caught)))
    left_behind.stop()
    loop.resume_all()
    grace = TERM_GRACE
    if caught:
        record(events.Interrupted(caught[0]))
        if caught[0] == signal.SIGINT:
            command.interrupt()
    elif command.code is None:
        record(events.RunTimedOut(timeout))
        enforcer.time_out_run(timeout)
    else:
        for adapter in adapters:
            adapter.command_ended(command.code)
        if services:
            services.check()
        left_behind.sweep(lambda: command.is_over() or caught, command.freeze)
        grace = strays.TERM_GRACE
    if services:  # which a teardown may need to the last
        command.end_all_but_services(grace)
        services.stop()
    command.end_everything(grace)
    code = -signal.SIGKILL if command.code is None else command.code
    return events.CommandEnded(128 - code, -code) if code < 0 else events.CommandEnded(code)


def _with_evidence(
    ended: events.CommandEnded, journal: Journal, lines: Lines, services: "Services | None"
) -> events.CommandEnded:
    output = lines.ending() if ended.status or journal.ledger.went_wrong() else ""
    return ended._replace(
        output=output and mask_in_prose(mask_values(output, journal.secrets)),
        services=[each._asdict() for each in services.history] if services else [],
    )


def _finish(adapters: Sequence[Adapter], missed: set[str], is_cut_short: bool) -> None:
    for adapter in adapters:
        adapter.finish(is_cut_short)
        if not is_cut_short:
            for runner in missed.intersection(adapter.runners):
                adapter.was_missed(runner)
