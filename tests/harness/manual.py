"""Take examples from the docs, so that tests run what readers copy."""

import re

from harness.tools import REPOSITORY


def snippets(heading: str) -> list[str]:
    """The blocks of code under this heading, on whichever page has it."""
    section = re.compile(rf"^##+ {re.escape(heading)}\n(.*?)(?=^##+ |\Z)", re.MULTILINE | re.DOTALL)
    (text,) = (found for page in REPOSITORY.glob("docs/*.md") for found in section.findall(page.read_text()))
    return re.findall(r"^```\w+\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
