"""Make the further jails ready for pytest's workers: a porter in each, and the files of the command's other steps."""

import contextlib
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from hermetic_gate import jail, plugin
from hermetic_gate.adapters.base import Tap
from hermetic_gate.adapters.facts import Gathering, Splitting
from hermetic_gate.engine.command import Command
from hermetic_gate.jail.further import private_files, share_files
from hermetic_gate.jail.init import Program
from hermetic_gate.jail.plan import Plan
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.owners import SESSION, Owner
from hermetic_gate.plugin.addresses import short_address

_PORTER = "porter.py"


class FurtherJails:
    def __init__(self, plan: Plan, tap: Tap, command: Command) -> None:
        self._plan = plan
        self._tap = tap
        self._command = command
        self._numbers = range(1, len(plan.further) + 1)
        self._scratches = [plan.scratch, *map(plan.scratch.of_further_jail, self._numbers)]
        self._of_services: set[str] = set()
        tap.facts.listen(Splitting, lambda _: self._share_files(outwards=True))
        tap.facts.listen(Gathering, lambda _: self._share_files(outwards=False))

    def start_porters(self) -> list[int]:
        """Returns their pids. Raises Refusal."""
        (self._plan.scratch.gate / _PORTER).symlink_to(Path(jail.__file__).with_name(_PORTER))
        _, tag = self._tap.owners.new_worker()
        self._tap.owners.bind(tag, Owner(SESSION, is_service=True))
        return [self._start_porter(number, tag) for number in self._numbers]

    @contextlib.contextmanager
    def while_services_start(self) -> Iterator[None]:
        """Each jail's services make their own files."""
        before = self._all_files()
        yield
        self._of_services = self._all_files() - before

    def _start_porter(self, number: int, tag: int) -> int:
        argv = (sys.executable, "-ISB", str(self._plan.gate_folder / _PORTER))
        with socket.socket(socket.AF_UNIX) as door, open(os.devnull, "wb") as nowhere:
            with short_address(plugin.door(str(self._plan.scratch.gate), number)) as address:
                door.bind(address)
            door.listen()
            program = Program(argv, {}, "/", tag, number)
            started = self._command.start_beside(program, input=door.fileno(), output=nowhere.fileno())
        if started.errno:
            cause = f"gate's Python cannot start in a further jail: {os.strerror(started.errno)}"
            raise Refusal(cause, "Run with --jobs 1.")
        return started.pid

    def _share_files(self, outwards: bool) -> None:
        first, *further = self._scratches
        try:
            for own in further:
                source, target = (first, own) if outwards else (own, first)
                share_files(source, target, but=self._of_services)
        except OSError as error:
            raise first.refusal(error) from None

    def _all_files(self) -> set[str]:
        return {path for scratch in self._scratches for path in private_files(scratch)}
