"""Who started a process or opened a socket.

An adapter gives each owner a tag, which the owner's processes inherit. A worker itself, such as a pytest process, works
for one owner after another, so for it the time decides.
"""

import bisect
from collections.abc import Callable

SESSION = "session"
COLLECTION = "collection"


class Owner:
    __slots__ = ("ended", "is_excused", "name", "worker")

    def __init__(self, name: str, worker: int | None = None) -> None:
        self.name = name
        self.worker = worker
        self.ended: float | None = None
        self.is_excused = False  # it never had the chance to clean up


class Owners:
    def __init__(self) -> None:
        self.outside = Owner(SESSION)  # of every process that no worker started
        self.worker_pids: dict[int, int] = {}
        self.on_end: list[Callable[[Owner], None]] = []
        self._by_tag: dict[int, Owner] = {}
        self._timelines: dict[int, tuple[list[float], list[Owner | None]]] = {}

    def tagged(self, tag: int | None) -> Owner | None:
        return None if tag is None else self._by_tag.get(tag)

    def switch(self, worker: int, tag: int, name: str, moment: float) -> Owner:
        owner = self._by_tag.get(tag) or self._by_tag.setdefault(tag, Owner(name, worker))
        self._append(worker, owner, moment)
        return owner

    def end(self, owner: Owner, moment: float) -> None:
        if owner.ended is None:
            owner.ended = moment
            for listener in self.on_end:
                listener(owner)

    def unfinished(self, worker: int) -> list[Owner]:
        return [owner for owner in self._by_tag.values() if owner.worker == worker and owner.ended is None]

    def end_worker(self, worker: int, moment: float) -> None:
        self._append(worker, None, moment)
        self.worker_pids = {pid: number for pid, number in self.worker_pids.items() if number != worker}
        for owner in self.unfinished(worker):
            self.end(owner, moment)

    def at(self, worker: int, moment: float) -> Owner | None:
        moments, owners = self._timelines.get(worker, ((), ()))
        index = bisect.bisect_right(moments, moment)
        return owners[index - 1] if index else None

    def active(self, moment: float) -> list[Owner]:
        """Those that a worker was working for. Idle time counts only if all were idle."""
        busy = {owner.name: owner for worker in self._timelines if (owner := self.at(worker, moment))}
        busy.pop(SESSION, None)
        return list(busy.values()) or [self.outside]

    def names(self) -> set[str]:
        return {owner.name for owner in self._by_tag.values()}

    def _append(self, worker: int, owner: Owner | None, moment: float) -> None:
        moments, owners = self._timelines.setdefault(worker, ([], []))
        moments.append(max(moment, moments[-1]) if moments else moment)
        owners.append(owner)
