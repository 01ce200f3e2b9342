"""Read the JUnit files that the command wrote: the dialects of nextest, Surefire, Jest, Node and pytest."""

import contextlib
import glob
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hermetic_gate.model import events
from hermetic_gate.model.gaps import RUN

_FAILURES = {"failure": "failed", "error": "error"}
_EARLIER = {"flakyFailure": "failed", "flakyError": "error", "rerunFailure": "failed", "rerunError": "error"}


class JunitFiles:
    def __init__(self, patterns: Sequence[tuple[str, str]], root: Path) -> None:
        """Each pattern is given as the user wrote it, and as it is on the host. Files that exist now are stale."""
        self._patterns = patterns
        self._root = root
        self._stale = {stamp for _, pattern in patterns for stamp in _stamps(pattern)}

    def read(self, session: int, has_pytest: bool) -> Iterator[events.TestFinished | events.Unconfirmed]:
        done = set()
        for spelled, pattern in self._patterns:
            stamps = _stamps(pattern)
            fresh = [stamp[0] for stamp in stamps if stamp not in self._stale]
            if not fresh:
                left = "; what is there is from before" if stamps else ""
                yield events.Unconfirmed(
                    RUN, "no-results", f"the command wrote no file that matches {spelled}{left}"
                )
            for file in (file for file in fresh if file not in done):
                done.add(file)
                try:
                    yield from self._read_file(file, session, has_pytest)
                except (OSError, ElementTree.ParseError, ValueError, LookupError) as error:
                    yield events.Unconfirmed(
                        RUN, "no-results", f"{os.path.basename(file)} cannot be read: {error}"
                    )

    def _read_file(self, file: str, session: int, has_pytest: bool) -> Iterator[events.TestFinished]:
        top = ElementTree.parse(file).getroot()
        if top.tag not in ("testsuites", "testsuite"):
            raise ValueError(f"its root is <{top.tag}>, so it is not JUnit")
        outer: dict[Element, tuple[str, ...]] = {}  # the names of the suites around each
        for suite in top.iter():
            names = (*outer.get(suite, ()), *([suite.get("name", "")] if suite.tag == "testsuite" else []))
            outer |= dict.fromkeys(suite.iterfind("testsuite"), names)
            is_pytest = suite.get("name") == "pytest"
            for case in suite.iterfind("testcase") if not (is_pytest and has_pytest) else ():
                test_id = self._pytest_id(case) if is_pytest else _id(suite, case, names)
                yield from _attempts(session, test_id, case)

    def _pytest_id(self, case: Element) -> str:
        name = case.get("name", "")
        parts = (case.get("classname") or name).split(".")
        for length in range(len(parts), 0, -1):
            if os.path.isfile(self._root / (file := "/".join(parts[:length]) + ".py")):
                return "::".join((file, *parts[length:], *([name] if case.get("classname") else [])))
        return _id(case, case)


def _stamps(pattern: str) -> list[tuple[str, int, int, int]]:
    stamps = []
    for file in sorted(
        [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True, include_hidden=True)
    ):
        with contextlib.suppress(OSError):
            if os.path.isfile(file):
                status = os.stat(file)
                stamps.append((file, status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps


def _id(suite: Element, case: Element, suites: Sequence[str] = ()) -> str:
    """Jest gives the title as the class too, and Node gives "test" for all."""
    name, group = case.get("name", "").strip(), case.get("classname", "").strip()
    if group == "test" and any(suites):
        group = "::".join(filter(None, suites))
    elif group in ("", name):
        group = case.get("file") or suite.get("file") or suite.get("name", "")
    return "::".join(filter(None, (group, name))) or "unnamed"


def _attempts(session: int, test_id: str, case: Element) -> Iterator[events.TestFinished]:
    def attempt(mark: Element, outcome: str, seconds: float, retried: bool = False) -> events.TestFinished:
        detail = (mark.findtext("stackTrace") or mark.text or "").strip()
        message = mark.get("message") or detail.partition("\n")[0]
        return events.TestFinished(
            session, test_id, outcome, seconds, message[:1000], detail[:16000], "", retried
        )

    yield from (
        attempt(mark, _EARLIER[mark.tag], _seconds(mark), True) for mark in case if mark.tag in _EARLIER
    )
    failure, skip = next((mark for mark in case if mark.tag in _FAILURES), None), case.find("skipped")
    if failure is not None and skip is not None and skip.get("type") == "todo":  # Node expects it to fail
        yield attempt(failure, "xfailed", _seconds(case))
    elif failure is not None:
        yield attempt(failure, _FAILURES[failure.tag], _seconds(case))
    elif skip is not None:
        yield attempt(skip, "xfailed" if skip.get("type") == "pytest.xfail" else "skipped", _seconds(case))
    else:
        outcome = "skipped" if case.get("status") in ("notrun", "disabled", "skipped") else "passed"
        yield events.TestFinished(session, test_id, outcome, _seconds(case))


def _seconds(element: Element) -> float:
    text = element.get("time", "")
    with contextlib.suppress(ValueError):
        seconds = float(text.replace(",", "" if "." in text else "."))  # Surefire writes 1,234.5
        return seconds if math.isfinite(seconds) and 0 <= seconds < 1e9 else 0.0
    return 0.0
