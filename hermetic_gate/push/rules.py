"""What a run does to the proof of its tree. Evidence in, a decision out; nothing here reads the machine."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from hermetic_gate.model.events import Provenance
from hermetic_gate.model.outcomes import FAILING
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.verdict import Result

_NO_BEARING = ("results", "keep_runs", "slow_after", "hook_refs")
_PYTEST_INTERRUPTED, _PYTEST_USAGE, _PYTEST_NO_TESTS, _SIGNALLED = 2, 4, 5, 128


class OtherCommand(NamedTuple):
    pass


class AddedArguments(NamedTuple):
    """To the configured command. Such a run makes no proof, but its failure is one of the tree."""


class InSubfolder(NamedTuple):
    pass


class OtherSetting(NamedTuple):
    name: str


class PersonalSetting(NamedTuple):
    name: str
    file: str


class Steered(NamedTuple):
    """A variable of the caller has words that are not known to be harmless."""

    variable: str
    words: Sequence[str]


class Narrowed(NamedTuple):
    """Something other than the tree had a say in which tests ran. See `plugin/provenance.py` for the kinds."""

    kind: str
    name: str


class ForeignImport(NamedTuple):
    importer: str  # a module's name, or what puts the path within reach
    path: str


class ReadWorkTree(NamedTuple):
    """A commit ran from a copy, and a file that differs from it was read where the work tree has it."""

    path: str | None  # None if that could not be watched


class Dirty(NamedTuple):
    is_only_the_register: bool = False
    is_otherwise_fresh: bool = False


class ChangedDuringRun(NamedTuple):
    pass


class NotFresh(NamedTuple):
    """A way in which the files differ from a fresh checkout's, although `git status` is clean."""

    how: Literal[
        "unwatched",
        "mode",
        "content",
        "empty-folder",
        "ignored-locally",
        "unlisted",
        "uncommitted",
        "stale-bytecode",
    ]
    path: str


class NotCompared(NamedTuple):
    error: str = ""


class NotPassed(NamedTuple):
    verdict: str


class NotStored(NamedTuple):
    error: str


Departure = OtherCommand | AddedArguments | InSubfolder | OtherSetting | PersonalSetting
NoProofReason = (
    Departure
    | Steered
    | Narrowed
    | ForeignImport
    | ReadWorkTree
    | Dirty
    | ChangedDuringRun
    | NotFresh
    | NotCompared
    | NotPassed
    | NotStored
)

# Stored runs hold these names.
REASON_NAMES: dict[type[NoProofReason], str] = {
    OtherCommand: "other-command",
    AddedArguments: "other-command",
    InSubfolder: "in-subfolder",
    OtherSetting: "other-setting",
    PersonalSetting: "personal-setting",
    ReadWorkTree: "read-work-tree",
    Steered: "steered",
    Narrowed: "narrowed",
    ForeignImport: "foreign-import",
    Dirty: "dirty",
    ChangedDuringRun: "changed-during-run",
    NotFresh: "not-fresh",
    NotCompared: "not-compared",
    NotPassed: "not-passed",
    NotStored: "not-stored",
}


class Fresh(NamedTuple):
    """The files were written from the commit, or were compared with it and found the same."""


Files = Fresh | Dirty | ChangedDuringRun | NotFresh | NotCompared


class Evidence(NamedTuple):
    verdict: str
    saw_failure: bool
    is_interrupted: bool
    began_on_tree: bool  # with no uncommitted change but to the register
    departure: Departure | None
    files: Files
    foreign: Sequence[ForeignImport | ReadWorkTree]
    selectors: Sequence[Steered | Narrowed]  # all that chose tests, other than the tree


class Decision(NamedTuple):
    withheld: NoProofReason | None
    withdraws: bool
    is_witness: bool


def decide(evidence: Evidence) -> Decision:
    flaw = _flaw(evidence)
    is_at_stake = evidence.began_on_tree and can_withdraw(evidence.departure)
    speaks_for_tree = flaw is None and not evidence.is_interrupted and evidence.verdict != "refused"
    if speaks_for_tree and evidence.verdict == "passed" and not evidence.saw_failure:
        return Decision(None, withdraws=False, is_witness=True)
    has_failed_on_tree = (
        is_at_stake and evidence.verdict == "failed" and not isinstance(evidence.files, Dirty)
    )
    return Decision(
        NotPassed(evidence.verdict) if flaw is None else flaw,
        withdraws=speaks_for_tree or (is_at_stake and evidence.saw_failure),
        is_witness=speaks_for_tree or has_failed_on_tree,
    )


def can_withdraw(departure: Departure | None) -> bool:
    return departure is None or isinstance(departure, AddedArguments)


def speaks_for_family(evidence: Evidence) -> bool:
    """Whether the run may be judged again for a tree with another register. A failure never is."""
    is_whole = _flaw(evidence) in (None, Dirty(is_only_the_register=True, is_otherwise_fresh=True))
    return is_whole and not evidence.is_interrupted and evidence.verdict in ("passed", "unconfirmed")


def _flaw(evidence: Evidence) -> NoProofReason | None:
    """Why the run does not speak for its tree, whatever its verdict."""
    if evidence.departure is not None:
        return evidence.departure
    if evidence.selectors:
        return evidence.selectors[0]
    if evidence.foreign:
        return evidence.foreign[0]
    if not isinstance(evidence.files, Fresh):
        return evidence.files
    return None if evidence.began_on_tree else Dirty()


def departure(
    settings: Settings, configured: Settings, is_in_subfolder: bool, unproving: Mapping[str, str] = {}
) -> Departure | None:
    """`unproving` has the personal keys that the hook ignores, each with its file."""
    for name in Settings._fields:
        if name not in _NO_BEARING and getattr(settings, name) != getattr(configured, name):
            key = name.replace("_", "-")
            if key in unproving:
                return PersonalSetting(key, unproving[key])
            return OtherCommand() if key == "command" else OtherSetting(key)
    return InSubfolder() if is_in_subfolder else None


def were_arguments_refused(result: Result) -> bool:
    """pytest did not understand them, which says nothing of the tree."""
    return result.command_exit_code == _PYTEST_USAGE and not result.tests


def saw_failure(result: Result) -> bool:
    """A run that has no verdict of its own must show that nothing had failed in it."""
    if result.verdict != "unconfirmed":
        return result.verdict == "failed"
    ledger = result.ledger
    if ledger.round > 1 or any(test.outcome in (*FAILING, "flaky") for test in result.tests):
        return True
    status = result.command_exit_code or 0
    if not ledger.interrupted:
        return status not in (0, _PYTEST_NO_TESTS)
    is_status_of_a_stop = status in (0, _PYTEST_INTERRUPTED) or status > _SIGNALLED
    return not (ledger.sessions and is_status_of_a_stop)


def narrowings(told: Iterable[Provenance]) -> list[Narrowed]:
    """From each session's first word. In a later round gate chooses the tests, and the caches are this run's."""
    first: dict[int, Provenance] = {}
    for provenance in told:
        first.setdefault(provenance.session, provenance)
    parts = (text.partition(":") for provenance in first.values() for text in provenance.narrowed_by)
    return list(dict.fromkeys(Narrowed(kind, name) for kind, _, name in parts))
