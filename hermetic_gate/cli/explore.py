"""`gate explore`"""

from typing import Any

import click

from hermetic_gate.cli.options import TAKES_A_COMMAND, budget_of, run_flags, subject_of
from hermetic_gate.workflows import explore as workflow

_OWN = [
    click.Option(
        ["--seeds"],
        type=click.IntRange(1, 10**9),
        metavar="N",
        default=100,
        show_default=True,
        help="How many seeds to try, from --seed or 0.",
    ),
    click.Option(["--budget"], metavar="D", help="Start no new seed after this time."),
    click.Option(
        ["--jobs"],
        type=click.IntRange(min=1),
        metavar="J",
        default=1,
        show_default=True,
        help="How many jails run at once.",
    ),
    click.Option(["--keep-going"], is_flag=True, help="Try the other seeds after one has failed."),
    click.Option(
        ["--shrink-runs"],
        type=click.IntRange(min=0),
        metavar="N",
        default=200,
        show_default=True,
        help="The most runs that shrinking may take.",
    ),
]


@click.command(params=[*_OWN, *run_flags(but=["jobs"])], context_settings=TAKES_A_COMMAND)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
def explore(
    command: tuple[str, ...],
    seeds: int,
    budget: str | None,
    jobs: int,
    keep_going: bool,
    shrink_runs: int,
    **flags: Any,
) -> int:
    """Run COMMAND in a fresh jail for each seed, and shrink the first fault schedule that fails.

    Properties are judged over all the seeds. Here --shard divides the seeds, not the tests.
    The exit status is that of `gate run`.

    \b
    Example:
      gate explore --seeds 200 --jobs 4 -- pytest -q
    """
    seconds = None if budget is None else budget_of(budget)
    with subject_of(flags, command) as subject:
        return workflow.explore(subject, workflow.Search(seeds, seconds, jobs, keep_going, shrink_runs))
