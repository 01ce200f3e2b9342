"""Where a test's exception came from."""

from __future__ import annotations

import subprocess
import traceback
from collections.abc import Iterator
from types import FrameType

from .attempts import Origin
from .names import Names


def origin_of(error: BaseException, is_teardown: bool, names: Names) -> Origin:
    frames = list(_frames(error))
    shown = [frame for frame in frames if not _is_machinery(frame)]
    raised_in = shown[-1].f_code.co_filename if shown else ""
    if not is_teardown:
        return Origin(raised_in, child_stderr=_child_stderr(error))
    for frame in frames:
        # pytest has no hook around a fixture's teardown, so its frame has to tell.
        if frame.f_code.co_name == "finish" and frame.f_globals.get("__name__") == "_pytest.fixtures":
            fixture, request = frame.f_locals.get("self"), frame.f_locals.get("request")
            if fixture is not None and request is not None and fixture.scope != "function":
                return Origin(raised_in, fixture.argname, names.of(request.node))
    return Origin(raised_in)


def _child_stderr(error: BaseException) -> str:
    for each in (error, error.__cause__, error.__context__):
        if isinstance(each, (subprocess.CalledProcessError, subprocess.TimeoutExpired)) and each.stderr:
            said = each.stderr
            return (said.decode(errors="replace") if isinstance(said, bytes) else str(said)).strip()
    return ""


def _frames(error: BaseException) -> Iterator[FrameType]:
    yield from (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    if type(error).__name__.endswith("ExceptionGroup"):  # of several teardowns that failed
        for member in getattr(error, "exceptions", ()):
            yield from _frames(member)


def _is_machinery(frame: FrameType) -> bool:
    """Such as `pytest.fail` and `assertEqual`, which raise for their caller."""
    return "__unittest" in frame.f_globals or str(frame.f_globals.get("__name__")).startswith("_pytest.")
