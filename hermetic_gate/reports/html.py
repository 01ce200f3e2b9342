"""`report.html`: one file that needs no network. The files in `page` are inlined, and draw the data."""

import binascii
import hashlib
import json
import os
import re

from hermetic_gate.model.verdict import Result
from hermetic_gate.reports.console import plain
from hermetic_gate.reports.page.data import describe
from hermetic_gate.reports.sections import headline

_SCRIPTS = ("run.js", "widgets.js", "details.js", "lists.js", "lanes.js", "timeline.js", "main.js")
_MARKUP = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})


def render(result: Result) -> str:
    style, script = _asset("page.css"), "".join(map(_asset, _SCRIPTS))
    parts = {
        "policy": "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src {_digest(style)}; script-src {_digest(script)}; require-trusted-types-for 'script'",
        "style": style,
        "script": script,
        "verdict": _escape(result.verdict),
        "headline": _escape(" · ".join(headline(result))),
        "run": _escape(result.run.id),
        "causes": _causes(result),
        "data": _embed(describe(result)),
    }
    # In one pass, so that nothing that was put in is read as a slot.
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], _asset("page.html"))


def _causes(result: Result) -> str:
    """What must be readable without scripts, after the verdict."""
    refused = result.ledger.refused
    causes = [*([refused.cause] if refused else []), *result.problems]
    remedy = refused.remedy.split("\n") if refused and refused.remedy else []
    return "".join(f'<p class="cause">{_escape(cause)}</p>' for cause in causes) + (
        "<pre>" + "\n".join(map(_escape, remedy)) + "</pre>" if remedy else ""
    )


def _embed(data: object) -> str:
    """ASCII with no `<`: nothing in it can end the script element, or open a comment in it."""
    return json.dumps(data, separators=(",", ":"), check_circular=False).replace("<", "\\u003c")


def _escape(text: str) -> str:
    return plain(text).translate(_MARKUP)


def _digest(source: str) -> str:
    digest = binascii.b2a_base64(hashlib.sha256(source.encode()).digest(), newline=False)
    return f"'sha256-{digest.decode()}'"


def _asset(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "page", name), encoding="utf-8") as file:
        return file.read()
