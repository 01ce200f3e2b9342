"""Join the tracer to a round, and turn what it sees into findings."""

import collections
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

from hermetic_gate.jail.plan import Plan
from hermetic_gate.linux import landlock, syscalls
from hermetic_gate.model import events
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.findings import NOTE
from hermetic_gate.model.owners import SESSION, Owner
from hermetic_gate.model.policy import Caller
from hermetic_gate.plugin.requirements import parse
from hermetic_gate.project.git import own_environment
from hermetic_gate.supervisor.context import Context
from hermetic_gate.supervisor.runners import Message, Runner, Runners
from hermetic_gate.supervisor.snapshot import command_line
from hermetic_gate.trace import filters
from hermetic_gate.trace.tracees import Tracee
from hermetic_gate.trace.tracer import Tracer
from hermetic_gate.trace.watchers import Sighting, Watchers

_LOOK_EVERY = 0.05
_MOST_ON_TIMELINE = 5000
_OWN_HELPER = re.compile(r"/plugin/helpers/\w+\.py$|/gate-fake-[^/]+/bin/")  # behind gate_spawn and gate_fake
_USES_PTRACE = (
    "`{}` uses ptrace, but gate is tracing it, and a process can have only one tracer. "
    "Run this test without --watch and --isolation tracer."
)


class Watching:
    def __init__(self, context: Context, plan: Plan) -> None:
        if not syscalls.ARCHITECTURE:
            cause = f"the tracer needs Linux on x86-64 or AArch64, not {os.uname().sysname} on {os.uname().machine}"
            raise Refusal(cause, "Run without --watch and --isolation tracer.")
        settings = context.settings
        self._context = context
        self._plan = plan
        self._is_jailed = settings.isolation == "namespaces"
        self._runner_pids: set[int] = set()
        self._interpreters: set[str] = set()
        self._held: Counter[Sighting] = Counter()
        self._ended: collections.deque[tuple[Tracee, float]] = collections.deque()
        self._streams: Counter[tuple[str, str]] = Counter()
        self.tracer = Tracer(
            context.loop, filters.build(settings.watch, settings.isolation == "tracer"), self._is_jailed
        )
        self._watchers = Watchers(self.tracer, settings.watch, self._is_runner)
        if settings.watch:
            self.tracer.on_end.append(lambda tracee: self._ended.append((tracee, time.monotonic())))
        if settings.seed is not None and "rand" in settings.watch:
            self._watchers.seed_with(self._name_stream)
        if "fs" in settings.watch:
            self._watchers.watch_files(plan.view if self._is_jailed else None, self._tracked_files())

    def before_exec(self) -> None:
        """In the command's process."""
        if self._plan.isolation == "tracer" and landlock.is_usable():
            landlock.allow_writes_only_under(
                [*self._plan.view.writable_paths(), self._plan.scratch.path, Path("/dev")]
            )
        self.tracer.submit()

    def start(self, runners: Runners) -> None:
        self._runners = runners
        runners.on_change.append(self._meet)
        runners.handlers["call"] = self._hear_call
        self.tracer.start()
        self._look()

    def explain(self, refusal: Refusal) -> Refusal:
        if self.tracer.attach_error is None:
            return refusal
        remedy = (
            "Check that kernel.yama.ptrace_scope is 0 or 1, that the container's seccomp profile allows ptrace, "
            "and that gate is not being traced itself."
        )
        return Refusal(f"the command cannot be traced: {self.tracer.attach_error.strerror}", remedy)

    def finish(self) -> None:
        """If there was a pytest, only what it started counts."""
        self._timer.cancel()
        self._take()
        for sighting, times in self._held.items():
            caller = self.caller(sighting.tracee)
            is_around_pytest = self._runner_pids and caller.owner is self._context.owners.outside
            if not is_around_pytest and sighting.tracee.pid not in self._runner_pids:
                self._report(sighting, caller, times)

    def caller(self, tracee: Tracee, moment: float | None = None) -> Caller:
        owners, lineage = self._context.owners, [tracee]
        self._runners.drain()
        while (parent := lineage[-1].parent) and parent.pid not in self._runner_pids:
            lineage.append(parent)
        owner: Owner | None = next(filter(None, (owners.tagged(each.tag) for each in lineage)), None)
        if (runner := owners.runner_pids.get(tracee.pid)) is not None:
            owner = owners.at(runner, moment or time.monotonic())
        return Caller(
            owner or owners.outside,
            tracee.pid,
            tracee.argv,
            [name for each in lineage for name in each.names],
        )

    def _is_runner(self, tracee: Tracee) -> bool:
        """Before it has said so, a process is taken for a runner if it looks like one that no test started."""
        if tracee.pid in self._runner_pids:
            return True
        owner = self._context.owners.tagged(tracee.tag) if tracee.looks_like_pytest else None
        return tracee.looks_like_pytest and (
            not self._runner_pids or (owner is not None and owner.name == SESSION)
        )

    def _meet(self, runner: Runner) -> None:
        if runner.pid not in self._runner_pids:
            self._runner_pids.add(runner.pid)
            self._interpreters.add(self._runners.processes.link(runner.pid, "exe"))

    def _hear_call(self, runner: Runner, said: Message) -> None:
        known = self._context.journal.ledger.call_sites.get(said["kind"], set())
        if new := sorted(set(said["locations"]) - known):
            self._context.journal.add(events.CallSeen(said["kind"], new))

    def _name_stream(self, tracee: Tracee) -> str:
        """Not by pid or time, so that it does not depend on the order of the tests."""
        key = (self.caller(tracee).names[0], tracee.name)
        self._streams[key] += 1
        return repr((self._context.settings.seed, *key, self._streams[key]))

    def _look(self) -> None:
        self._take()
        self._timer = self._context.loop.after(_LOOK_EVERY, self._look)

    def _take(self) -> None:
        seen, journal = self._watchers.seen, self._context.journal
        for sighting, times in Counter(seen.popleft() for _ in range(len(seen))).items():
            caller = self.caller(sighting.tracee)
            if sighting.category == "ptrace":
                journal.add(events.Hint(caller.names[0], _USES_PTRACE.format(sighting.tracee.name)))
            elif caller.names[0] == SESSION:  # it may yet turn out to be pytest, or a wrapper of it
                self._held[sighting] += times
            else:
                self._report(sighting, caller, times)
        while self._ended:
            tracee, ended = self._ended.popleft()
            if len(journal.ledger.processes) < _MOST_ON_TIMELINE and tracee.pid not in self._runner_pids:
                line, seconds = command_line(tracee.argv)[:200], round(ended - tracee.began, 4)
                journal.add(
                    events.ProcessSeen(self.caller(tracee).names[0], tracee.pid, line, seconds), ended
                )

    def _report(self, sighting: Sighting, caller: Caller, times: int) -> None:
        if any(_OWN_HELPER.search(word) for word in caller.argv[:4]):
            return
        target, status = sighting.target, None
        if sighting.category == "exec":
            is_private = self._is_jailed and self._plan.view.hides(target)
            target = target if is_private else os.path.realpath(target)
            status = NOTE if is_private or self._is_expected(sighting.target, target, caller) else None
        self._context.tally.add(
            sighting.category, caller, target, status, times, syscall=sighting.syscall, change=sighting.change
        )

    def _is_expected(self, spelled: str, real: str, caller: Caller) -> bool:
        """The command itself, the project's, its environment's, or a declared tool and what that runs."""
        context = self._context
        prefixes = [
            Path(folder).parents[2] for folder in context.journal.ledger.site_folders if folder.count("/") > 3
        ]
        homes = [str(each) for each in (context.project.tree, self._plan.scratch.path, *prefixes)]
        homes = [f"{home}/" for home in homes if home not in ("/usr", "/usr/local")]
        command = shutil.which(self._plan.command[0], path=self._plan.environ.get("PATH"))
        if (
            real in self._interpreters
            or spelled == command
            or any(path.startswith(tuple(homes)) for path in (spelled, real))
        ):
            return True
        declared = (*context.settings.require, *context.selection.required.get(caller.names[0], ()))
        tools = {os.path.basename(each.name) for each in map(parse, declared) if each.kind == "tool"}
        return not tools.isdisjoint((os.path.basename(spelled), os.path.basename(real), *caller.programs))

    def _tracked_files(self) -> set[str]:
        project, checkout = self._context.project, self._context.request.checkout
        if not project.git_paths or not shutil.which("git"):
            return set()
        folder = checkout.folder if checkout else project.tree
        listed = subprocess.run(
            ["git", "ls-files", "-z"], cwd=folder, env=own_environment(), capture_output=True
        ).stdout
        return {f"{project.tree}/{path}" for path in os.fsdecode(listed).split("\0")}
