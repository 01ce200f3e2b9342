"""Headless Chromium. It inherits the enclosure, which has no route out."""

import os
from contextlib import ExitStack

import pytest
from harness import PATIENCE, enclosure, need
from playwright.sync_api import sync_playwright
from reports.browsing import ENDING, START, result_of

from hermetic_gate.reports.formats import render


@pytest.fixture(scope="module")  # Playwright keeps an event loop running in this thread until it stops
def browser():
    chromium = need("chromium")
    with enclosure.folder() as home, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, env={"HOME": str(home), "PATH": os.defpath}
        )
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Open a file. The test then fails if the page logged anything, threw, or asked for anything else."""
    complaints = []

    def visit(file, place="", **options):
        options = {"permissions": ["clipboard-read", "clipboard-write"], **options}
        page = pages.enter_context(browser.new_context(**options)).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on(
            "request",
            lambda request: request.url.partition("#")[0] == file.as_uri() or complaints.append(request.url),
        )
        page.goto(file.as_uri() + place)
        return page

    visit.complaints = complaints
    with ExitStack() as pages:
        yield visit
    assert complaints == []


@pytest.fixture
def show(visit, tmp_path):
    """Open the report of a run that had these events, each with its time."""

    def show(happened, start=START, ending=ENDING, **options):
        file = tmp_path / "report.html"
        file.write_bytes(render(result_of(happened, start, ending), "html").encode())
        return visit(file, **options)

    return show
