"""Who started a process or opened a socket.

The plugin gives each owner a tag, which the owner's processes inherit. A pytest process itself works
for one owner after another, so for it the time decides.
"""

import bisect
from collections.abc import Callable

SESSION = "session"
COLLECTION = "collection"


class Owner:
    __slots__ = ("ended", "name", "runner")

    def __init__(self, name: str, runner: int | None = None) -> None:
        self.name = name
        self.runner = runner
        self.ended: float | None = None


class Owners:
    def __init__(self) -> None:
        self.outside = Owner(SESSION)  # of every process that no pytest started
        self.runner_pids: dict[int, int] = {}
        self.on_end: list[Callable[[Owner], None]] = []
        self._by_tag: dict[int, Owner] = {}
        self._timelines: dict[int, tuple[list[float], list[Owner | None]]] = {}

    def tagged(self, tag: int | None) -> Owner | None:
        return None if tag is None else self._by_tag.get(tag)

    def switch(self, runner: int, tag: int, name: str, moment: float) -> Owner:
        owner = self._by_tag.get(tag) or self._by_tag.setdefault(tag, Owner(name, runner))
        self._append(runner, owner, moment)
        return owner

    def end(self, owner: Owner, moment: float) -> None:
        if owner.ended is None:
            owner.ended = moment
            for listener in self.on_end:
                listener(owner)

    def unfinished(self, runner: int) -> list[Owner]:
        return [owner for owner in self._by_tag.values() if owner.runner == runner and owner.ended is None]

    def end_runner(self, runner: int, moment: float) -> None:
        self._append(runner, None, moment)
        self.runner_pids = {pid: number for pid, number in self.runner_pids.items() if number != runner}
        for owner in self.unfinished(runner):
            self.end(owner, moment)

    def at(self, runner: int, moment: float) -> Owner | None:
        moments, owners = self._timelines.get(runner, ((), ()))
        index = bisect.bisect_right(moments, moment)
        return owners[index - 1] if index else None

    def active(self, moment: float) -> list[Owner]:
        """Those that a pytest process was working for. Idle time counts only if all were idle."""
        busy = {owner.name: owner for runner in self._timelines if (owner := self.at(runner, moment))}
        busy.pop(SESSION, None)
        return list(busy.values()) or [self.outside]

    def names(self) -> set[str]:
        return {owner.name for owner in self._by_tag.values()}

    def _append(self, runner: int, owner: Owner | None, moment: float) -> None:
        moments, owners = self._timelines.setdefault(runner, ([], []))
        moments.append(max(moment, moments[-1]) if moments else moment)
        owners.append(owner)
