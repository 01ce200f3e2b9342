"""Decide what a start of `cargo` or `cargo-nextest` is, and step aside unless it runs tests."""

from typing import TYPE_CHECKING

from hermetic_gate.adapters.calls import Call
from hermetic_gate.adapters.cargo import commands
from hermetic_gate.adapters.cargo.cargo_test import CargoTest
from hermetic_gate.adapters.cargo.commands import Unsupported
from hermetic_gate.adapters.cargo.config import Config
from hermetic_gate.adapters.cargo.invocation import Invocation
from hermetic_gate.adapters.cargo.nextest import Nextest

if TYPE_CHECKING:
    from hermetic_gate.adapters.cargo.adapter import CargoAdapter


async def dispatch(adapter: "CargoAdapter", program: str, call: Call) -> int:
    argv = [program, *call.arguments]
    config = Config(call.cwd, call.environ, lambda path: call.on_host(path).read_bytes())
    command = commands.parse(argv, config.alias)
    if command.runner is None or not adapter.wants(command.runner) or call.is_in_a_test:
        return call.become(argv)
    adapter.tap.lookout.attached(command.runner, call.pid)
    try:
        invocation = Invocation(adapter, call, argv, command, config)
        if command.runner == "cargo":
            return await CargoTest(invocation).run()
        return await Nextest(invocation, adapter.nextests).run()
    except Unsupported:
        adapter.was_missed(command.runner)
        return call.become(argv, call.tests_environ)
