"""A build that finds its output up to date asks only for a file's time. That file is not unread."""

import pytest
from harness import as_user, need
from push.clones import judged

from hermetic_gate.push import builds

SCRIPT = "mkdir -p build; cp -u docs/a.md build/; pytest -qs"
MAKEFILE = """\
PAGES := $(patsubst docs/%.md,build/%.md,$(wildcard docs/*.md))
test: $(PAGES)
\t@pytest -qs
build/%.md: docs/%.md
\tmkdir -p build && cp $< $@
"""
FILES = {
    ".gitignore": "build\n__pycache__\n",
    "README.md": "one",
    "docs/a.md": "good",
    "test_it.py": "def test_it(): print('\\njudged', page := open('build/a.md').read()); assert page == 'good'",
    "Makefile": MAKEFILE,
    "check.sh": SCRIPT,
}


@as_user
@pytest.mark.parametrize(
    ("command", "edited", "runs"),
    [
        ("make test", "docs/a.md", ["bad"]),
        ("sh check.sh", "docs/a.md", ["bad"]),
        ("make test", "README.md", []),
        ("pytest -qs", "README.md", []),
    ],
)
def test_the_source_of_an_output_that_was_up_to_date_does_not_inherit(
    guarded, project, command, edited, runs
):
    need("make")
    guarded.commit(FILES | {"gate.toml": f'command = "{command}"\nno-retest = ["docs/**", "*.md"]'})
    guarded.sh("mkdir build; cp docs/a.md build")
    assert project.gate("run").result["proof"]
    guarded.commit({edited: "bad"})
    assert (judged(pushed := guarded.push()), pushed.status) == (runs, len(runs))


@pytest.mark.parametrize(
    ("command", "text", "timed"),
    [
        ("uv run --group test pytest -q", "", ""),
        (".venv/bin/python -m pytest", "", ""),
        ("sh file", "set -e\n# don't\nruff check . && A=1 pytest 2>&1 | cat", ""),
        ("./file", "#!/bin/sh\npytest", ""),
        ("./file", "#!/usr/bin/python\npytest", "README.md docs/a.md"),
        ("sh file", "cp -ru docs build; pytest", "README.md docs/a.md"),
        ("sh file", "echo $(rsync -a . build); pytest", "README.md docs/a.md"),
        ("sh file", "cd docs && make", "README.md docs/a.md"),
        ("sh file", "sh file", "README.md docs/a.md"),
        ("npm test", "", "README.md docs/a.md"),
        ("make -j4 test", ".PHONY: test\nPY ?= python\ntest:\n\t$(PY) -m pytest\nsite:\n\tmkdocs build", ""),
        ("make", MAKEFILE, "docs/a.md"),
        ("make test", "test: out\n\tpytest\nout: ./docs\n\tcp -r docs out", "docs/a.md"),
        ("make test", "test: a.html\n%.html: %.md\n\tcp $< $@", "README.md docs/a.md"),
        ("make test", "test: out\nout: $(shell git ls-files)\n\ttouch out", "README.md docs/a.md"),
        ("make test", "test:\n\t$(MAKE) -C docs", "README.md docs/a.md"),
        ("make test", "include rules.mk\ntest:\n\tpytest", "README.md docs/a.md"),
    ],
)
def test_only_a_command_that_is_known_to_be_plain_builds_from_nothing(command, text, timed):
    patterns = builds.judged_by_time(command.split(), lambda name: text if name.endswith("file") else "")
    assert [path for path in ("README.md", "docs/a.md") if builds.is_among(path, patterns)] == timed.split()
