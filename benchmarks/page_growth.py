"""How much longer a page of 50,000 tests takes to open and to filter than one of 5,000."""

import functools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.bench import Bench, expect
from benchmarks.figures import Figure, absent, ratio
from benchmarks.report_page import PAINTED, chromium, has_chromium, made_up_run, time_opening
from hermetic_gate.reports.html import render

if TYPE_CHECKING:
    from playwright.sync_api import Browser

SIZES = (50_000, 5_000)
REPEATS = 9
WORDS = "assert false"  # what each failure of the made-up run says


def time_filtering(browser: "Browser", file: Path, size: int) -> float:
    """The first search of a page, which is its slowest, until the matches are painted."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(file.as_uri())
        page.focus("#search")
        page.evaluate(PAINTED)
        began = time.perf_counter()
        page.keyboard.insert_text(WORDS)
        page.evaluate(PAINTED)
        seconds = time.perf_counter() - began
        wanted = f"{len(range(0, size, 200)):,} of {size:,}"
        expect(page.inner_text("#matches") == wanted, "the search did not find the failures")
    return seconds


def page_growth(bench: Bench) -> Iterator[Figure]:
    if not has_chromium():
        yield absent("Opening and filtering report.html", "Chromium or Playwright")
        return
    files = {size: bench.project() / "report.html" for size in map(bench.size, SIZES)}
    for size, file in files.items():
        file.write_text(render(made_up_run(size)), encoding="utf-8")
    sizes = " / ".join(f"{size:,}" for size in files)
    with chromium(bench) as browser:
        for work, timed in (("Opening", time_opening), ("Filtering", time_filtering)):
            sides = (functools.partial(timed, browser, file, size) for size, file in files.items())
            large, small = bench.medians(REPEATS, *sides)
            yield ratio(
                f"{work} a page of {sizes} tests",
                large,
                small,
                ("at most", 3),
            )
