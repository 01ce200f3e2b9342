"""The fold over a run's events: what is known so far, with no judgement."""

from collections.abc import Hashable
from typing import assert_never

from hermetic_gate.model import events
from hermetic_gate.model.findings import Finding, fold, identity
from hermetic_gate.model.outcomes import OUTCOMES, Attempt, Test, settle, worst
from hermetic_gate.model.trials import Trials


class Session:
    """One pytest run of the command, over all rounds."""

    def __init__(self) -> None:
        self.attempts: dict[str, tuple[Attempt, ...]] = {}  # a collected test has a key from the start
        self.running: dict[str, tuple[float, str]] = {}  # with when each began, and on which worker
        self.deselected = 0
        self.elsewhere = 0
        self.positions: dict[str, int] = {}
        self.status: int | None = None
        self.explained = False


class Ledger:
    def __init__(self) -> None:
        self.started: events.RunStarted | None = None
        self.tree = events.TreeRead(None, None)
        self.environment = events.EnvironmentBuilt([], [])
        self.missing_guarantees: dict[str, str] = {}
        self.refused: events.Refused | None = None
        self.round = 0
        self.sessions: dict[int, Session] = {}
        self.plugin_missed = False
        self.command_ends: list[events.CommandEnded] = []  # one for each round
        self.timed_out: events.RunTimedOut | None = None
        self.interrupted: events.Interrupted | None = None
        self.findings: dict[Hashable, Finding] = {}
        self.hangs: list[tuple[events.Hang, float]] = []
        self.hints: dict[events.Hint, None] = {}
        self.dropped_packets = 0
        self.tree_changed = False
        self.site_folders: set[str] = set()
        self.provenance: list[events.Provenance] = []
        self.problems: list[str] = []
        self.trials = Trials()
        self.proof: events.Proof | None = None
        self.unconfirmed: dict[events.Unconfirmed, None] = {}
        self.dispositions: dict[tuple[str, str], events.Disposed] = {}
        self.call_sites: dict[str, set[str]] = {}
        self.processes: list[tuple[events.ProcessSeen, float]] = []
        self.notices: dict[events.Notice, None] = {}
        self.ended = False
        self.seconds = 0.0

    def add(self, event: events.Event, at: float) -> None:
        self.seconds = max(self.seconds, at)
        match event:
            case events.TestStarted():
                session = self._session(event.session)
                session.attempts.setdefault(event.id, ())
                session.running[event.id] = (at, event.worker)
            case events.TestFinished():
                self._finish_test(event)
            case events.RunStarted():
                self.started = event
            case events.TreeRead():
                self.tree = event
            case events.EnvironmentBuilt():
                self.environment = event
            case events.GuaranteeMissing():
                self.missing_guarantees[event.name] = event.reason
            case events.Refused():
                self.refused = event
            case events.RoundStarted():
                self.round = event.number
            case events.SessionStarted():
                session = self._session(event.session)
                session.status, session.explained = None, False
                self.site_folders.update(event.site_folders)
            case events.Collected():
                session = self._session(event.session)
                session.deselected, session.elsewhere = event.deselected, event.elsewhere
                session.positions |= zip(event.ids, event.positions, strict=False)
                for test_id in event.ids:
                    session.attempts.setdefault(test_id, ())
            case events.SessionFinished():
                session = self._session(event.session)
                session.status, session.explained = event.status, event.explained
            case events.Provenance():
                self.provenance.append(event)
            case events.TreeChanged():
                self.tree_changed = True
            case events.Problem():
                self.problems.append(event.text)
            case (
                events.Scheduled()
                | events.FaultDeclared()
                | events.Decided()
                | events.PropertySeen()
                | events.Explored()
            ):
                self.trials.add(event)
            case events.Proof():
                self.proof = event
            case events.Unconfirmed():
                self.unconfirmed[event] = None
            case events.Disposed():
                self.dispositions[event.id, event.cause] = event
            case events.CallSeen():
                self.call_sites.setdefault(event.kind, set()).update(event.locations)
            case events.ProcessSeen():
                self.processes.append((event, at))
            case events.PluginMissed():
                self.plugin_missed = True
            case events.CommandEnded():
                self.command_ends.append(event)
            case events.RunTimedOut():
                self.timed_out = event
            case events.Interrupted():
                self.interrupted = self.interrupted or event
            case events.Notice():
                self.notices[event] = None
            case events.Found():
                earlier = self.findings.get(key := identity(event))
                self.findings[key] = (
                    Finding(fold(earlier.found, event), earlier.at) if earlier else Finding(event, at)
                )
            case events.Hang():
                self.hangs.append((event, at))
            case events.Hint():
                self.hints[event] = None
            case events.PacketsDropped():
                self.dropped_packets += event.packets
            case events.RunEnded():
                self.ended = True
            case _:
                assert_never(event)

    def tests(self, never_reached: str) -> list[Test]:
        """Every test that was collected or seen, once, in the order of collection."""
        settled: dict[str, Test] = {}
        for session in self.sessions.values():
            for test_id, attempts in session.attempts.items():
                test = settle(test_id, attempts, never_reached)
                if test_id in session.running and attempts:
                    test = worst((test, settle(test_id, (), never_reached)))
                settled[test_id] = worst((settled[test_id], test)) if test_id in settled else test
        return list(settled.values())

    def _session(self, number: int) -> Session:
        if number not in self.sessions:
            self.sessions[number] = Session()
        return self.sessions[number]

    def _finish_test(self, event: events.TestFinished) -> None:
        session = self._session(event.session)
        outcome = event.outcome if event.outcome in OUTCOMES else "error"
        attempt = Attempt(
            outcome,
            event.seconds,
            event.message,
            event.detail,
            event.cause,
            event.retried,
            self.round,
            *session.running.get(event.id, (None, "")),
        )
        session.attempts[event.id] = (*session.attempts.get(event.id, ()), attempt)
        if not event.retried:
            session.running.pop(event.id, None)
