"""How long report.html takes to write, and to open in headless Chromium. It needs the `dev` extra."""

import contextlib
import functools
import importlib.util
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.bench import Bench, Broken
from benchmarks.figures import Figure, Target, absent
from hermetic_gate.model import events
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.reports.html import render

if TYPE_CHECKING:
    from playwright.sync_api import Browser

SIZES = (20_000, 100_000)
REPEATS = 3
WORKERS = 8

# A frame's callbacks run before it is painted, so the second one follows the first paint of the whole page.
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def made_up_run(size: int) -> Result:
    """Of each 200 tests, one fails, four are skipped, one has a finding and ten start a process."""
    ledger = Ledger()
    ledger.add(events.RunStarted("run", "2027-01-08T00:00:00Z", ["pytest"], "/p", "/p", "class", {}, "0"), 0)
    for number in range(size):
        name, at = f"tests/test_part_{number // 100}.py::test_case[{number}]", number // WORKERS * 0.02
        ledger.add(events.TestStarted(1, name, f"gw{number % WORKERS}"), at)
        if number % 200 == 7:
            ledger.add(events.Found("dns", name, f"host-{number}.test", "violation"), at)
        if number % 20 == 3:
            ledger.add(events.ProcessSeen(name, number, "git status", 0.01), at + 0.01)
        if number % 200 == 0:
            ending = events.TestFinished(1, name, "failed", 0.02, "assert False", f"in {name}\n" * 40)
        elif number % 50 == 1:
            ending = events.TestFinished(1, name, "skipped", 0.02, "hg is not installed")
        else:
            ending = events.TestFinished(1, name, "passed", 0.02)
        ledger.add(ending, at + 0.02)
    for event in (events.SessionFinished(1, 1), events.CommandEnded(1), events.RunEnded()):
        ledger.add(event, ledger.seconds)
    return judge(ledger)


def time_writing(result: Result, file: Path) -> float:
    began = time.perf_counter()
    file.write_text(render(result), encoding="utf-8")
    return time.perf_counter() - began


def time_opening(browser: "Browser", file: Path, size: int) -> float:
    """From the start of navigation, in a fresh profile, until the whole page is painted."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate(PAINTED)
        seconds = time.perf_counter() - began
        if page.inner_text("#matches") != f"{size:,}" or not page.locator(".mark").count():
            raise Broken("the page did not draw the run")
    return seconds


def has_chromium() -> bool:
    return bool(shutil.which("chromium") and importlib.util.find_spec("playwright"))


@contextlib.contextmanager
def chromium(bench: Bench) -> Iterator["Browser"]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        with playwright.chromium.launch(executable_path=program, env={"HOME": str(bench.home)}) as browser:
            yield browser


def page(bench: Bench) -> Iterator[Figure]:
    if not has_chromium():
        yield absent("Writing and opening report.html", "Chromium or Playwright")
        return
    file = bench.project() / "report.html"
    with chromium(bench) as browser:
        for size in map(bench.size, SIZES):
            writing = functools.partial(time_writing, made_up_run(size), file)
            opening = functools.partial(time_opening, browser, file, size)
            (written,), (opened,) = (
                bench.medians(REPEATS, side, warm_up=False) for side in (writing, opening)
            )
            yield Figure(f"Writing report.html for {size:,} tests", written, "s")
            target: Target | None = ("at most", 2) if size <= SIZES[0] else None
            yield Figure(f"Opening report.html for {size:,} tests", opened, "s", target)
