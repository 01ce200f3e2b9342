"""ctest, through a shim on PATH."""

from typing import TYPE_CHECKING, ClassVar

from hermetic_gate.adapters.base import Adapter, Launch, Tap
from hermetic_gate.adapters.shims import put_on_path

if TYPE_CHECKING:
    from hermetic_gate.adapters.calls import Call

NAME = "ctest"
RUNS_NO_TESTS = r"-N|-h|-H|--(show-only|help|version|print-labels|list-presets|launch|instrument)\S*"


class CtestAdapter(Adapter):
    runners: ClassVar = {NAME: rf"(\S*/)?ctest(?!.* ({RUNS_NO_TESTS})( |$))( |$)"}

    def prepare(self) -> Launch:
        return Launch(additions=put_on_path(self.plan, NAME, driver=NAME))

    def attach(self, tap: Tap) -> None:
        super().attach(tap)
        tap.switchboard.answer(NAME, self._drive)

    async def _drive(self, call: "Call") -> int:
        from hermetic_gate.adapters.ctest.driver import drive  # late, so that other runs start sooner

        return await drive(call, self.tap, str(self.plan.gate_folder))
