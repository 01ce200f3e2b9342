"""Follow `go test`: a shim adds `-exec`, through which each test binary comes to gate.

What a go prints that the shim does not reach is still read, if it is `go test -json`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from hermetic_gate.adapters.base import Adapter, Launch, Tap
from hermetic_gate.adapters.go.cache import BuildCache
from hermetic_gate.adapters.shims import put_on_path
from hermetic_gate.model import events

if TYPE_CHECKING:
    from hermetic_gate.adapters.calls import Call
    from hermetic_gate.adapters.go.fall_back import FallBack
    from hermetic_gate.adapters.go.invocation import Invocation
    from hermetic_gate.adapters.go.process import TestProcess

RUNNER = "go test"

_RUNS_NO_TESTS = r".* --?(test\.)?((c|i|n|h|help|list|bench|fuzz)([= ]|$)|run[= ]\^\$( |$))"
_SIGNS = (b'"Action":"', b"\t(cached)", b" failed]")


class GoAdapter(Adapter):
    runners: ClassVar = {"go": rf"(\S*/)?go (--?C[= ]\S+ )?test(?!{_RUNS_NO_TESTS})( |$)"}

    def prepare(self) -> Launch:
        self._cache = BuildCache(self.job, self.plan)
        additions = put_on_path(self.plan, "go", driver="go")
        return Launch(mounts=self._cache.mounts() if additions else (), additions=additions)

    def attach(self, tap: Tap) -> None:
        super().attach(tap)
        self._invocations: list[Invocation] = []
        self._fall_back: FallBack | None = None
        self._has_read_the_missed = False
        tap.switchboard.answer("go", self._drive)
        tap.lines.listen(_SIGNS, self._hear)

    def drain(self) -> None:
        for process in self._processes():
            process.spare_those_waiting()

    def collect_stacks(self, workers: Sequence[int], then: Callable[[str], None]) -> None:
        concerned = [process for process in self._processes() if process.tests_in(workers)]
        parts: list[str] = []

        def take(part: str) -> None:
            parts.append(part)
            if len(parts) == len(concerned):
                then("\n".join(filter(None, parts)))

        for process in concerned:
            process.collect_stacks(workers, take)
        if not concerned:
            then("")

    def interrupt(self, worker: int, message: str | None) -> None:
        for process in self._processes():
            process.interrupt(worker, message)

    def finish(self, is_cut_short: bool) -> None:
        for process in self._processes():
            process.close()
        missed = self.tap.lookout.missed_commands("go")
        # What looks like the output of a second go may have been printed by a test of the first.
        if self._fall_back and (missed or not self._invocations):
            followed = {package for each in self._invocations for package in each.followed}
            has_results = self._fall_back.record(followed, is_cut_short)
            self._has_read_the_missed = has_results and all(map(self._fall_back.prints_json, missed))
        if not self.tap.ledger.sessions and any(each.found_no_test_files for each in self._invocations):
            self.tap.record(events.Unconfirmed(RUNNER, "no-tests", "none of its packages has test files"))

    def was_missed(self, runner: str) -> None:
        if not self._has_read_the_missed:
            super().was_missed(runner)

    def _processes(self) -> list["TestProcess"]:
        return [process for each in self._invocations for process in each.processes]

    async def _drive(self, call: "Call") -> int:
        # Late, here and below: most runs start no go.
        from hermetic_gate.adapters.go.command import parse_command
        from hermetic_gate.adapters.go.invocation import Invocation

        if call.is_in_a_test:
            return call.become(["go", *call.arguments])
        command = parse_command(call.arguments)
        variables = self._cache.open(call)
        if command is None or command.runs_no_tests:
            if command:
                self.tap.lookout.attached("go", call.pid)
            return call.become(["go", *call.arguments], call.environ | variables)
        self.tap.lookout.attached("go", call.pid)
        invocation = Invocation(self, call, command, variables)
        self._invocations.append(invocation)
        code = await invocation.run()
        self._cache.keep(call)
        return code

    def _hear(self, lines: list[bytes]) -> None:
        from hermetic_gate.adapters.go.fall_back import FallBack

        if not self.tap.owners.worker_pids:  # or else a test has printed them
            self._fall_back = self._fall_back or FallBack(self)
            self._fall_back.tests.feed(lines)
