"""bats, through BASH_ENV, which reaches it by whatever path it is called.

`bats` parses its arguments and pipes `bats-exec-suite` into a formatter. The stub takes the place of that script.
"""

import shlex
import sys
from typing import TYPE_CHECKING, ClassVar

from hermetic_gate.adapters.additions import Addition
from hermetic_gate.adapters.base import Adapter, Launch, Tap
from hermetic_gate.adapters.shims import stub_command, write_script

if TYPE_CHECKING:
    from hermetic_gate.adapters.bats.following import Following
    from hermetic_gate.adapters.calls import Call

NAME, VARIABLE = "bats", "BASH_ENV"

# Every bash script of the command reads this. The braces keep it out of the trace of `bash -x`.
_HOOK = """\
if {{ [[ $0 == */bats-exec-suite ]]; }} 2>/dev/null; then exec {stub} "$BASH" "$0" "$@"; fi
{chain}"""


class BatsAdapter(Adapter):
    runners: ClassVar = {NAME: r"\S+ \S*/bats-exec-suite (?!(.* )?-c )"}

    def prepare(self) -> Launch:
        if sys.platform != "linux":
            return Launch()
        self._users_own = self.plan.environ.get(VARIABLE, "")
        stub = shlex.join(stub_command(self.plan, NAME))
        hook = write_script(self.plan, "bash-env", _HOOK.format(stub=stub, chain=chain(self._users_own)))
        if self._users_own:  # it names one file, so there is no list to add to
            return Launch({VARIABLE: hook})
        return Launch(additions=[Addition(VARIABLE, hook, "\0")])

    def attach(self, tap: Tap) -> None:
        super().attach(tap)
        self._live: list[Following] = []
        tap.switchboard.answer(NAME, self._drive)

    def drain(self) -> None:
        for following in self._live:
            following.drain()

    def interrupt(self, worker: int, message: str | None) -> None:
        if message is not None:
            for following in self._live:
                following.interrupt(worker)

    async def _drive(self, call: "Call") -> int:
        from hermetic_gate.adapters.bats.driver import Driver  # late, so that other runs start sooner

        return await Driver(
            call, self.tap, self.plan, self.job.project.root, self._users_own, self._live
        ).drive()


def chain(users_own: str) -> str:
    """A line that reads the user's own BASH_ENV. Like bash, it expands the name, and passes over a missing file."""
    name = users_own.replace('"', '\\"')
    return f'if [[ -e "{name}" ]]; then . "{name}"; fi' if users_own else ""
