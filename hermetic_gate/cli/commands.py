"""The group of subcommands. Each is imported only when it is called."""

import importlib

import click

from hermetic_gate import __version__

COMMANDS = {
    "run": "Run a command in the jail, and judge it.",
    "report": "Show a run again.",
    "why": "Find what a test depends on.",
    "shake": "Find the tests that depend on order, the date or the machine.",
    "audit": "List where the code can leak, without running it.",
    "register": "Work with flake_register.yaml.",
    "adopt": "Go from a clone to a guarded push.",
    "init": "Write starting settings and an empty register.",
    "setup": "Run the provisioning commands, with the network.",
    "hook": "Install, remove or be the pre-push hook.",
    "status": "Show each stage's evidence for a commit.",
    "attest": "Record a stage's evidence for a commit.",
    "merge": "Join the results of shards or machines.",
    "explore": "Search seeded fault schedules for a failure.",
    "replay": "Repeat a run, with its seed and schedule.",
    "mutate": "Prove that a test fails when a patch removes a bound.",
    "doctor": "Build a real jail, and say what works here.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"hermetic_gate.cli.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="gate", message="%(prog)s %(version)s")
def gate() -> None:
    """Run a test suite in a rootless jail, and name the test behind every leak and hang.

    \b
    Example:
      gate run -- pytest
    """


def dispatch(arguments: list[str]) -> int:
    """Run a subcommand, and return its exit status."""
    try:
        return gate.main(arguments, prog_name="gate", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
