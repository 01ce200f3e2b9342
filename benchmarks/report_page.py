"""How long report.html takes to write, and to open in headless Chromium. It needs the `dev` extra."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from hermetic_gate.model import events
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.reports.html import render

SIZES = (20_000, 100_000)
REPEATS = 5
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


def time_opening(browser: Browser, file: Path, size: int) -> float:
    """From the start of navigation, in a fresh profile, until the whole page is painted."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate(PAINTED)
        seconds = time.perf_counter() - began
        if page.inner_text("#matches") != f"{size:,}" or not page.locator(".mark").count():
            raise RuntimeError("the page did not draw the run")
    return seconds


def measure() -> dict[str, float]:
    """Medians, in seconds."""
    chromium = shutil.which("chromium")
    if chromium is None:
        raise RuntimeError("chromium is not installed")
    figures = {}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "report.html")
        browser = playwright.chromium.launch(executable_path=chromium, env={"HOME": folder})
        for size in SIZES:
            result = made_up_run(size)
            writes = [time_writing(result, file) for _ in range(REPEATS)]
            openings = [time_opening(browser, file, size) for _ in range(REPEATS)]
            figures[f"write_{size}_tests_seconds"] = statistics.median(writes)
            figures[f"open_{size}_tests_seconds"] = statistics.median(openings)
        browser.close()
    return figures


if __name__ == "__main__":
    for name, figure in measure().items():
        print(f"{name}: {figure:.3f}")
