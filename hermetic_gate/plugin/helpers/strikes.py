"""Signal a child at a seeded moment."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Sequence

from .children import Child
from .decisions import NO_FAULT, Decisions, known_faults

_SIGNALS = {"crash": signal.SIGKILL, "cancel": signal.SIGTERM, "interrupt": signal.SIGINT}
_STEPS = 10  # moments in the span of time
_POLL = 0.002


class Strike:
    """`fault` is what the seed chose, or None. It misses if the child, or the test, ends first."""

    def __init__(
        self,
        stream: Decisions,
        child: Child,
        faults: Sequence[str],
        within: float,
        after: Sequence[str],
        name: str,
        rate: float,
    ) -> None:
        if not within >= 0:
            raise ValueError(f"`within` must be zero or more seconds, not {within!r}")
        kinds = known_faults(faults, list(_SIGNALS))
        moments: list[str | float] = [after] if isinstance(after, str) else list(after)
        moments = moments or [within * step / _STEPS for step in range(_STEPS)]
        plans = [(kind, moment) for kind in kinds for moment in moments]
        stream.declare(name, kinds, rate)
        self._decision = stream.decide(name, [NO_FAULT, *(kind for kind, _ in plans)], rate, fired=False)
        self._stream = stream
        self._child = child
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None
        self.fault: str | None = None
        self.moment: str | float | None = None
        if choice := self._decision["choice"]:
            self.fault, self.moment = plan = plans[choice - 1]
            self._thread = threading.Thread(target=self._strike, args=plan, daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join()

    def _strike(self, kind: str, moment: str | float) -> None:
        child = self._child
        with contextlib.suppress(OSError, ValueError):  # the child has ended, or its files are closed
            if isinstance(moment, str):
                while moment not in child.stdout + child.stderr and not self._closed.wait(_POLL):
                    pass
            else:
                self._closed.wait(moment)
            if not self._closed.is_set() and child.returncode is None:
                os.kill(child.pid, _SIGNALS[kind])
                self._stream.confirm(self._decision)
