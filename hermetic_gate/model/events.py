"""What can happen in a run. `events.jsonl` holds these in order, and every report is derived from them.

Stored runs must stay readable: a field may be added, with a default, but never renamed or removed.
"""

import json
import types
from typing import Any, NamedTuple, get_args, get_origin

from hermetic_gate.model.values import spell_duration

SCHEMA = 1


class RunStarted(NamedTuple):
    id: str
    time: str
    command: list[str]
    cwd: str
    root: str
    machine_class: str
    settings: dict[str, Any]
    version: str
    schema: int = SCHEMA
    began: float = 0.0  # the time again, exactly, in seconds since 1970


class TreeRead(NamedTuple):
    commit: str | None
    dirty: bool | None
    tree: str | None = None
    code_dirty: bool | None = None  # in more than the register
    merged_tree: str | None = None  # under --onto, the tree of the commit that was merged


class TreeChanged(NamedTuple):
    """The work tree is not as the run found it."""


class EnvironmentBuilt(NamedTuple):
    kept: list[str]
    removed: list[str]


class GuaranteeMissing(NamedTuple):
    name: str
    reason: str


class Refused(NamedTuple):
    cause: str
    remedy: str
    exit_code: int


class RoundStarted(NamedTuple):
    """The command starts in a fresh jail."""

    number: int


class SessionStarted(NamedTuple):
    """One pytest run of the command. A session keeps its number from round to round."""

    session: int
    pytest: str = ""
    python: str = ""
    site_folders: list[str] = []


class Collected(NamedTuple):
    session: int
    ids: list[str]
    deselected: int = 0
    elsewhere: int = 0  # left to other shards
    positions: list[int] = []  # in a shard, each test's place among all


class TestStarted(NamedTuple):
    session: int
    id: str
    worker: str = ""


class TestFinished(NamedTuple):
    """One attempt at a test. It is `retried` if a plugin went on to make another."""

    session: int
    id: str
    outcome: str
    seconds: float = 0.0
    message: str = ""
    detail: str = ""
    cause: str = ""
    retried: bool = False


class SessionFinished(NamedTuple):
    session: int
    status: int
    explained: bool = False  # tests in quarantine are why the command fails


class Provenance(NamedTuple):
    """What a runner says of where its selection and its code came from. Each xdist worker says it too."""

    session: int
    narrowed_by: list[str] = []  # what left tests out, other than the tree: a cache, or an earlier run
    foreign_modules: dict[str, str] = {}  # the file of each that came from another work tree


class Found(NamedTuple):
    """A finding, or more sightings of an earlier one."""

    category: str
    owner: str | None
    target: str
    status: str
    pid: int | None = None
    argv: list[str] = []
    times: int = 1
    inferred: bool = False
    candidates: list[str] = []
    facts: dict[str, Any] = {}


class Hang(NamedTuple):
    """What was going on at a deadline. The phase is `test`, `collection`, `exit` or `run`."""

    owner: str
    phase: str
    seconds: float
    explanation: list[str]
    tree: list[str]
    stacks: str

    @property
    def message(self) -> str:
        return ": ".join([f"timed out after {spell_duration(self.seconds)}", *self.explanation[:1]])

    @property
    def detail(self) -> str:
        stacks = self.stacks or "No Python stacks: it is not Python, or it has its signals blocked."
        return "\n\n".join(filter(None, ("\n".join(self.explanation), "\n".join(self.tree), stacks)))


class Hint(NamedTuple):
    """How the jail may have caused a test, or else the command, to fail."""

    owner: str
    text: str


class PacketsDropped(NamedTuple):
    packets: int


class Unconfirmed(NamedTuple):
    """A gap that is no test's outcome."""

    id: str
    cause: str
    reason: str


class Disposed(NamedTuple):
    """What the register said about a gap, or about a test in quarantine, when the run ended."""

    id: str
    cause: str
    disposition: str
    note: str = ""
    recheck: str | None = None


class CallSeen(NamedTuple):
    """In a watched run: lines of the project that were on the stack of a `spawn` or a `socket` call in pytest."""

    kind: str
    locations: list[str]


class ProcessSeen(NamedTuple):
    """A process for the timeline. It began `seconds` before this event; gate may have seen only part of its life."""

    owner: str
    pid: int
    command: str
    seconds: float = 0.0


class Scheduled(NamedTuple):
    """These faults, and no others, are to fire. Each has the fields of `Decided`."""

    faults: list[dict[str, Any]]


class FaultDeclared(NamedTuple):
    owner: str
    name: str
    faults: list[str]
    expected: bool = True  # of any seeded run; the options of `choose` are due only over many seeds


class Decided(NamedTuple):
    """An owner's `number`th decision of this name. A choice other than 0 is a fault."""

    owner: str
    name: str
    number: int
    choice: int
    label: str
    source: str  # the name that it was declared under
    fired: bool  # a signal is decided first, and told again when it is sent


class PropertySeen(NamedTuple):
    """An assertion of an Antithesis SDK was evaluated, or, if it is not `hit`, declared."""

    message: str
    kind: str
    hit: bool
    condition: bool
    location: str = ""
    details: dict[str, Any] = {}


class Explored(NamedTuple):
    """The events before this one are one run of many. Those after it are what the others add."""

    seeds: list[int]
    failed: list[int]
    fired: list[list[str]]  # owner, name and fault


FaultKey = tuple[str, str, str]
Trial = Scheduled | FaultDeclared | Decided | PropertySeen | Explored


class Problem(NamedTuple):
    """What failed one of the runs that were merged, other than a test or a finding."""

    text: str


class Proof(NamedTuple):
    """Whether the run became a proof of its tree."""

    withheld_because: str | None


class PluginMissed(NamedTuple):
    """The command looked like pytest, but no session reported."""


class CommandEnded(NamedTuple):
    """The status is the shell's: 128+N after signal N."""

    status: int
    signal: int | None = None


class RunTimedOut(NamedTuple):
    seconds: float


class Interrupted(NamedTuple):
    signal: int


class Notice(NamedTuple):
    """Something that the user should know, and that does not bear on the verdict."""

    text: str
    warning: bool = False  # shown at the top


class RunEnded(NamedTuple):
    pass


Event = (
    RunStarted
    | TreeRead
    | EnvironmentBuilt
    | GuaranteeMissing
    | Refused
    | RoundStarted
    | SessionStarted
    | Collected
    | TestStarted
    | TestFinished
    | SessionFinished
    | Provenance
    | Found
    | Hang
    | Hint
    | PacketsDropped
    | Unconfirmed
    | Disposed
    | CallSeen
    | ProcessSeen
    | TreeChanged
    | Trial
    | Problem
    | Proof
    | PluginMissed
    | CommandEnded
    | RunTimedOut
    | Interrupted
    | Notice
    | RunEnded
)

# Stored runs hold these names, so none may ever change.
KINDS: dict[str, type[Event]] = {
    "run-started": RunStarted,
    "tree-read": TreeRead,
    "tree-changed": TreeChanged,
    "environment-built": EnvironmentBuilt,
    "guarantee-missing": GuaranteeMissing,
    "refused": Refused,
    "round-started": RoundStarted,
    "session-started": SessionStarted,
    "collected": Collected,
    "test-started": TestStarted,
    "test-finished": TestFinished,
    "session-finished": SessionFinished,
    "provenance": Provenance,
    "found": Found,
    "hang": Hang,
    "hint": Hint,
    "packets-dropped": PacketsDropped,
    "unconfirmed": Unconfirmed,
    "disposed": Disposed,
    "call-seen": CallSeen,
    "process-seen": ProcessSeen,
    "scheduled": Scheduled,
    "fault-declared": FaultDeclared,
    "decided": Decided,
    "property-seen": PropertySeen,
    "explored": Explored,
    "problem": Problem,
    "proof": Proof,
    "plugin-missed": PluginMissed,
    "command-ended": CommandEnded,
    "run-timed-out": RunTimedOut,
    "interrupted": Interrupted,
    "notice": Notice,
    "run-ended": RunEnded,
}
_NAMES = {kind: name for name, kind in KINDS.items()}


def encode(event: Event, at: float) -> bytes:
    """One line. `at` is the number of seconds since the run began."""
    return json.dumps({"event": _NAMES[type(event)], "at": round(at, 4), **event._asdict()}).encode() + b"\n"


def decode(line: bytes) -> tuple[Event, float]:
    """The inverse of `encode`. Raises ValueError for anything else."""
    record = read_record(line)
    at = record.get("at")
    if not _fits(at, float):
        raise ValueError("the event has no time")
    return from_record(record), record["at"]


def read_record(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(record, dict) or not isinstance(record.get("event"), str):
        raise ValueError("not an event")
    return record


def from_record(record: dict[str, Any]) -> Event:
    kind = KINDS.get(record["event"])
    if kind is None:
        raise ValueError(f"unknown event {record['event']!r}")
    fields = {}
    for name, expected in kind.__annotations__.items():
        if name in record and _fits(record[name], expected):
            fields[name] = record[name]
        elif name in record or name not in kind._field_defaults:
            raise ValueError(f"{record['event']} has no valid {name}")
    event: Event = kind(**fields)
    return event


def _fits(value: object, expected: Any) -> bool:
    if expected is float:
        return isinstance(value, int | float) and abs(value) < 1e15
    if type(expected) is type:
        return isinstance(value, expected)
    if isinstance(expected, types.UnionType):
        return any(_fits(value, choice) for choice in get_args(expected))
    if get_origin(expected) is list:
        (item,) = get_args(expected)
        return isinstance(value, list) and all(_fits(each, item) for each in value)
    return isinstance(value, dict)
