"""Judge a commit from the stored run of another tree of its family, without running anything."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hermetic_gate.job import Job
from hermetic_gate.model import events
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.verdict import Result, judge
from hermetic_gate.project.git import GitFailed
from hermetic_gate.project.machine import machine_class
from hermetic_gate.project.runs import EVENTS
from hermetic_gate.push import keeping, proofs
from hermetic_gate.push.family import Family, differing, family_of, is_named_by_a_build
from hermetic_gate.push.witnesses import Witness, now
from hermetic_gate.register.entries import Entry
from hermetic_gate.register.excusing import excuse


class Inherited(NamedTuple):
    run: str
    differing: Sequence[str]  # the files in which the commit differs from what that run found


def inherit(job: Job, register: Sequence[Entry]) -> Inherited | None:
    """None unless that run lets the job's commit pass. A pass is then kept as the commit's proof."""
    assert job.checkout is not None
    project, tree = job.project, job.checkout.tree
    shelf, family = proofs.Shelf(project, job.personal.files), family_of(project, tree, job.settings)
    source, own_register = shelf.tested(family.digest), keeping.own_register(job)
    changed = source and _unread_changes(job, family, source)
    if source is None or changed is None:
        return None
    has_same_register = family.register not in changed and own_register == source.own_register
    if source.has_passed and has_same_register:
        if shelf.proof(source.tree) is None:
            return None
    else:
        result = _judged_again(source, register)
        if result is None or result.exit_code:
            return None
        if result.verdict != "passed":  # which the settings let through, and which is no proof
            return Inherited(source.run, changed)
    shelf.keep_proof(
        source._replace(
            tree=tree,
            subject=proofs.subject_of(project, tree),
            rests_on=[source.subject, family.digest],
            lapses=keeping.first_lapse(job, register),
            own_register=own_register,
        )
    )
    machine = machine_class(job.settings.machine_class)
    keeping.add_witnesses(
        job, tree, Witness("local", "passed", machine, now(), f"from run {source.run}", source.run)
    )
    return Inherited(source.run, changed)


def _unread_changes(job: Job, family: Family, source: proofs.Record) -> list[str] | None:
    """None if one of the changes may bear on the tests."""
    assert job.checkout is not None
    try:
        changed = differing(job.project, source.tree, job.checkout.tree)
    except GitFailed:
        return None
    edited = [path for path in changed if path != family.register]
    changed = list(edited)
    if family.register and keeping.register_digest(job, family) != source.register_digest:
        changed.append(family.register)
    if not set(changed).isdisjoint(source.read or ()):
        return None
    if edited and (source.read is None or is_named_by_a_build(job.project, job.checkout.tree, edited)):
        return None
    return changed


def _judged_again(source: proofs.Record, register: Sequence[Entry]) -> Result | None:
    """None if the run is gone or damaged. What its own register said comes after its end, and is left out."""
    ledger = Ledger()
    try:
        with Path(source.results, EVENTS).open("rb") as lines:
            for event, at in map(events.decode, lines):
                if not (ledger.ended and isinstance(event, events.Disposed)):
                    ledger.add(event, at)
    except (OSError, ValueError):
        return None
    if ledger.started is None or ledger.started.id != source.run or ledger.proof is None:
        return None
    return excuse(
        register, judge(ledger), lambda event, moment=None: ledger.add(event, 0), datetime.date.today()
    )
