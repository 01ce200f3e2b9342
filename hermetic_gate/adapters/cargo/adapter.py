"""Shims for `cargo` and `cargo-nextest`."""

import functools
from typing import TYPE_CHECKING, ClassVar

from hermetic_gate.adapters.base import Adapter, Launch, Tap
from hermetic_gate.adapters.shims import put_on_path

if TYPE_CHECKING:
    from hermetic_gate.adapters.calls import Call
    from hermetic_gate.adapters.cargo.nextest import Nextest

_PROGRAMS = ("cargo", "cargo-nextest")
_OPTIONS = r"(?:(?:--color|--config|-Z|-C|-P|--profile|--manifest-path) \S+ |[-+]\S+ )*"
_RUNS_TESTS = r"(?!.* (--no-run|--list|--help|-h|-- (\S+ )*--bench)( |$))( |$)"


class CargoAdapter(Adapter):
    runners: ClassVar = {
        "cargo": rf"(\S*/)?cargo {_OPTIONS}(test|t){_RUNS_TESTS}",
        "nextest": rf"(\S*/)?cargo-nextest nextest {_OPTIONS}(run|r){_RUNS_TESTS}",
    }

    def prepare(self) -> Launch:
        return Launch(additions=[each for name in _PROGRAMS for each in put_on_path(self.plan, name, name)])

    def attach(self, tap: Tap) -> None:
        super().attach(tap)
        self.nextests: list[Nextest] = []  # those that are running
        for program in _PROGRAMS:
            tap.switchboard.answer(program, functools.partial(self._drive, program))

    def drain(self) -> None:
        for nextest in self.nextests:
            nextest.drain()

    async def _drive(self, program: str, call: "Call") -> int:
        from hermetic_gate.adapters.cargo.dispatch import dispatch  # late: most runs never start cargo

        return await dispatch(self, program, call)
