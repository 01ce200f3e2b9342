"""What is kept of a run that speaks for its tree: witnesses, and the records for a push."""

import datetime
import os
from collections.abc import Sequence

from hermetic_gate.job import Job
from hermetic_gate.model.verdict import Result
from hermetic_gate.project import provisioning
from hermetic_gate.project.machine import machine_class
from hermetic_gate.push import proofs
from hermetic_gate.push.family import Family
from hermetic_gate.push.witnesses import Witness, add_witness
from hermetic_gate.register.entries import LAPSING, Entry


def add_witnesses(job: Job, tree: str, witness: Witness) -> None:
    project = job.project
    if merge_of := job.checkout.merge_of if job.checkout else None:
        add_witness(project, merge_of[1], witness._replace(stage="train", detail=f"onto {merge_of[2][:12]}"))
    add_witness(project, tree, witness)
    if setup := provisioning.current_setup(project.root):
        add_witness(project, tree, Witness("setup", "passed", witness.machine_class, setup["time"]))


def record_of(job: Job, result: Result, tree: str) -> proofs.Record:
    path, folders = os.get_exec_path(job.environ), sorted(result.ledger.site_folders)
    return proofs.record_of(job.project, tree, result.run.id, job.settings.command[0], path, folders)


def own_register(job: Job) -> dict[str, str]:
    """A personal register is in no tree, so a proof has to remember it."""
    register = job.settings.register
    return {register: proofs.file_digest(register)} if os.path.isabs(register) else {}


def register_digest(job: Job, family: Family) -> str:
    """Of the project's register, as the job's tests find it. Empty if there is none."""
    top = job.checkout.folder if job.checkout else job.project.tree
    return proofs.file_digest(f"{top}/{family.register}") if family.register else ""


def first_lapse(job: Job, register: Sequence[Entry]) -> str | None:
    machine = machine_class(job.settings.machine_class)
    lapsing = (entry for entry in register if entry.disposition in LAPSING and entry.holds_on(machine))
    day = min((entry.recheck or datetime.date.max for entry in lapsing), default=None)
    return day.isoformat() if day else None
