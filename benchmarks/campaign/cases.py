"""Play numbered cases. A seed and a number decide all of a case but the timing of its signal."""

import itertools
import os
import shutil
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.bench import Bench, Broken, expect
from benchmarks.campaign.checkout import Checkout, Tools
from benchmarks.campaign.generate import draw
from benchmarks.campaign.oracle import Fault
from benchmarks.campaign.project import Check, Does, Project, Suite
from benchmarks.campaign.stories import STORIES

_GIT_SETTINGS = "[user]\nname = campaign\nemail = campaign@example.test\n[maintenance]\nauto = false\n"


class Played(NamedTuple):
    number: int
    story: str
    runs: int
    faults: list[Fault]
    transcript: list[str]


def prepare(bench: Bench, gate: Path) -> Tools:
    """One trial shows that the tools work, and compiles all that they import into a folder of ours."""
    links, bytecode = bench.project(), bench.project()
    (links / "gate").symlink_to(gate)
    (bench.home / ".gitconfig").write_text(_GIT_SETTINGS)
    environ = bench.environ | {
        "PATH": f"{links}{os.pathsep}{bench.environ['PATH']}",
        "PYTHONPYCACHEPREFIX": str(bytecode),
    }
    del environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]  # each project sets it: as the caller's, it denies a proof
    trial = Checkout(bench.project(), Tools(gate, environ, bytecode))
    checks = (Check("test_passes"), Check("test_fails", Does.FAIL))
    trial.commit(Project((Suite("a", checks, uses_xdist=True),)))
    for ended in (trial.run(), trial.push()):
        has_worked = ended.status == 1 and len(ended.marks) == 1 + len(checks)
        expect(has_worked, f"{gate} cannot run a trial project here:\n{ended.output}")
    # No more is written, as a cached file would hide an edit of the same size in the same second.
    return Tools(gate, environ | {"PYTHONDONTWRITEBYTECODE": "1"}, bytecode)


def numbers_of(seed: int, stories: Collection[str]) -> Iterator[int]:
    """Of the cases that play one of these stories; of all, if none is named."""
    for number in itertools.count(1):
        if not stories or draw(Random(f"{seed}/{number}"), STORIES).__name__ in stories:
            yield number


def play(tools: Tools, seed: int, number: int, folder: Path) -> Played:
    random = Random(f"{seed}/{number}")
    story = draw(random, STORIES)
    checkout = Checkout(folder, tools)
    try:
        story(random, checkout)
    except Broken as error:
        raise Broken(f"case {number}: {error}") from error
    return Played(number, story.__name__, checkout.runs, checkout.faults, checkout.transcript)


def play_many(
    bench: Bench, tools: Tools, seed: int, runs: int, jobs: int, stories: Collection[str]
) -> Iterator[Played]:
    """Cases from 1 on, until they have made that many runs."""

    def play_and_tidy(number: int) -> Played:
        folder = bench.project()
        played = play(tools, seed, number, folder)
        shutil.rmtree(folder)
        return played

    numbers = numbers_of(seed, stories)
    playing: set[Future[Played]] = set()
    with ThreadPoolExecutor(jobs) as pool:
        while runs > 0 or playing:
            while runs > 0 and len(playing) < jobs:
                playing.add(pool.submit(play_and_tidy, next(numbers)))
            done, playing = wait(playing, return_when=FIRST_COMPLETED)
            for future in done:
                runs -= future.result().runs
                yield future.result()
