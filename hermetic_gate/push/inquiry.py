"""Gather the evidence on which a tree's proof is kept or withdrawn, and act on the decision."""

import contextlib
import datetime
import os
import shlex
import sys
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING

from hermetic_gate.jail import host
from hermetic_gate.jail.editables import SEARCH_PATHS, WorkTrees
from hermetic_gate.jail.toolchains import find_toolchains
from hermetic_gate.job import Job
from hermetic_gate.model import events
from hermetic_gate.model.errors import Refusal
from hermetic_gate.model.findings import NOTE
from hermetic_gate.model.gaps import RUN
from hermetic_gate.model.owners import SESSION
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.terms import Cause
from hermetic_gate.model.verdict import Result
from hermetic_gate.project import provisioning
from hermetic_gate.project.git import GitFailed
from hermetic_gate.push import freshness, proofs, rules, selecting
from hermetic_gate.push.ignored import PYTEST_SETTINGS, Listing, is_tools_own
from hermetic_gate.push.repository import peel
from hermetic_gate.push.stamps import Stamps, starts_make
from hermetic_gate.push.witnesses import Witness, add_witness
from hermetic_gate.push.wording import explain
from hermetic_gate.register import store
from hermetic_gate.register.entries import LAPSING, Entry

if TYPE_CHECKING:
    from hermetic_gate.push.reads import ReadWatch

SETTINGS_FILES = ("gate.toml", "pyproject.toml", store.NAME)
_MOST_READS_NAMED = 200


class Inquiry:
    """What must be seen before a run, and what is made of it afterwards."""

    def __init__(
        self, job: Job, configured: Settings, register: Sequence[Entry], stack: contextlib.ExitStack
    ) -> None:
        self._job = job
        self._register = register
        self._project = project = job.project
        self._has_command = bool(configured.command)
        self._departure = rules.departure(job.settings, configured, project.cwd != project.root)
        self._stack = stack
        self._flaw_at_start: rules.NotFresh | rules.NotCompared | None = rules.NotCompared()
        self._pytest_settings: list[str] = []  # ignored ones
        self._stamps: Stamps | None = None
        self._stamps_at_start: dict[str, int] = {}
        self._watch: ReadWatch | None = None
        self._notices: list[str] = []

    def begin(self, carried: Sequence[str], borrowed_settings: Sequence[str]) -> Job:
        """Returns the job to run, which also watches for reads of the `carried` files."""
        if self._job.checkout:
            self._begin_on_commit(carried, borrowed_settings)
        else:
            self._begin_in_work_tree()
        return self._job

    def _begin_on_commit(self, carried: Sequence[str], borrowed_settings: Sequence[str]) -> None:
        checkout = self._job.checkout
        assert checkout is not None
        self._flaw_at_start = (
            rules.NotFresh("uncommitted", borrowed_settings[0]) if borrowed_settings else None
        )
        if self._departure is None:
            self._stack.enter_context(proofs.at_stake(self._project, checkout.tree))
        if watch := self._watch_reads(carried):
            self._job = self._job._replace(checkout=checkout._replace(when_shown=watch.begin))

    def _begin_in_work_tree(self) -> None:
        project = self._project
        try:
            self._stamps = Stamps(project.tree, project.cwd, self._job.settings.command)
            self._stamps_at_start = self._stamps.find()
            if self._departure is None and project.git_paths and (head := peel(project, ["HEAD"])[0]):
                self._stack.enter_context(proofs.at_stake(project, head.tree))
                self._survey_work_tree()
        except (GitFailed, Refusal) as error:  # a run needs no Git; only a proof does
            self._flaw_at_start = rules.NotCompared(str(error))

    def _survey_work_tree(self) -> None:
        project = self._project
        listing = Listing.of(project, self._job.settings.ignored)
        ignored, self._flaw_at_start = freshness.survey(project.tree, listing, self._job.other_trees)
        for path in ignored:
            name = os.path.basename(path)
            if name in SETTINGS_FILES and project.tree / path == project.root / name:
                self._flaw_at_start = rules.NotFresh("uncommitted", name)
            if name in PYTEST_SETTINGS and not listing.names(path):
                self._pytest_settings.append(path)
        if watch := self._watch_reads(ignored):
            watch.begin(project.tree)

    def _watch_reads(self, ignored: Sequence[str]) -> "ReadWatch | None":
        """With `ignored` set, the project has said which it needs."""
        if self._job.settings.ignored is not None or sys.platform != "linux":
            return None
        if paths := [path for path in ignored if not is_tools_own(self._project.tree, path)]:
            from hermetic_gate.push.reads import ReadWatch  # late: it needs Linux

            try:
                self._watch = self._stack.enter_context(contextlib.closing(ReadWatch(paths)))
            except OSError as error:
                self._notices.append(f"reads of ignored files are not named: inotify says {error.strerror}")
        return self._watch

    def conclude(self, result: Result) -> Iterator[events.Event]:
        yield from map(events.Notice, provisioning.reminders(self._project.root, result))
        if result.verdict == "refused":
            return
        ignored_read = self._ignored_read()
        for path in ignored_read:
            yield events.Found("fs", SESSION, path, NOTE, facts={"change": "ignored"})
        yield from map(events.Notice, self._notices)
        old_stamps = yield from self._judge_stamps(result)
        tree = result.ledger.tree.tree
        if not self._has_command or tree is None:
            return
        evidence = self._gather(result, old_stamps)
        if self._job.checkout:
            yield from _gaps_of_a_commit(evidence)
        withheld = self._settle(rules.decide(evidence), result, tree, ignored_read)
        if withheld is None:
            yield events.Proof(None)
        elif not result.ledger.interrupted:
            yield events.Proof(explain(withheld), rules.REASON_NAMES[type(withheld)])

    def _ignored_read(self) -> list[str]:
        if self._watch is None:
            return []
        paths, is_complete = self._watch.reads()
        if not is_complete or len(paths) > _MOST_READS_NAMED:
            self._notices.append("not every ignored file that was read is named; set `ignored` to be sure")
        return paths[:_MOST_READS_NAMED]

    def _judge_stamps(self, result: Result) -> Generator[events.Event, None, list[str]]:
        """Returns those that an earlier run left and this one did not renew."""
        if self._stamps is None or not self._stamps_at_start:
            return []
        now = self._stamps.find()
        old = sorted(path for path, time in now.items() if self._stamps_at_start.get(path) == time)
        ran_nothing = not result.tests and len(old) == len(now) and result.command_exit_code == 0
        if old and ran_nothing and starts_make(self._project.cwd, self._job.settings.command):
            files = shlex.join(os.path.relpath(self._project.tree / path, self._project.cwd) for path in old)
            reason = f"make ran no test, because an earlier run left its stamps; to run them: rm {files}"
            yield events.Unconfirmed(RUN, "cached", reason)
        return old

    def _gather(self, result: Result, old_stamps: Sequence[str]) -> rules.Evidence:
        ledger = result.ledger
        selectors: list[rules.Steered | rules.Narrowed] = []
        foreign = [
            rules.ForeignImport(*each) for told in ledger.provenance for each in told.foreign_modules.items()
        ]
        files: rules.Files = rules.NotCompared()
        if self._departure is None:
            selectors += selecting.steering_words(self._job)
            selectors += selecting.outside_selectors(self._job, ledger.provenance)
            selectors += [rules.Narrowed("stamp", path) for path in old_stamps]
            selectors += [rules.Narrowed("file", path) for path in self._pytest_settings]
            foreign += self._foreign_installs()
            files = self._judge_files(result)
        return rules.Evidence(
            verdict=result.verdict,
            saw_failure=rules.saw_failure(result),
            is_interrupted=ledger.interrupted is not None,
            began_on_tree=not ledger.tree.code_dirty,
            departure=self._departure,
            files=files,
            foreign=foreign,
            selectors=selectors,
        )

    def _foreign_installs(self) -> list[rules.ForeignImport]:
        """Any process may have imported from these, and only pytest tells. For a commit they are redirected."""
        project, settings = self._project, self._job.settings
        if self._job.checkout or not self._job.other_trees:
            return []
        environ = dict(self._job.environ) | dict(settings.env)
        home = host.real_homes()[0]
        toolchains = find_toolchains(
            settings.command, environ, project.cwd, project.tree, home, lambda _: False
        )
        sources = {str(file): paths for file, paths in toolchains.editables.items()}
        for name in SEARCH_PATHS:
            sources[name] = [
                os.path.join(project.cwd, folder) for folder in environ.get(name, "").split(os.pathsep)
            ]
        trees = WorkTrees(project.tree, self._job.other_trees)
        return [
            rules.ForeignImport(source, path)
            for source, paths in sources.items()
            for path in paths
            if trees.in_another(path) is not None
        ]

    def _judge_files(self, result: Result) -> rules.Files:
        ledger = result.ledger
        if ledger.tree.dirty:
            return rules.Dirty(is_only_the_register=not ledger.tree.code_dirty)
        if self._flaw_at_start is not None:
            return self._flaw_at_start
        if self._job.checkout:
            return rules.Fresh()
        if ledger.tree_changed:
            return rules.ChangedDuringRun()
        try:
            return freshness.compare(self._project.tree, result.run.began)
        except (OSError, GitFailed, Refusal) as error:
            return rules.NotCompared(str(error))

    def _settle(
        self, decision: rules.Decision, result: Result, tree: str, ignored_read: Sequence[str]
    ) -> rules.NoProofReason | None:
        try:
            if decision.withdraws:
                proofs.withdraw_proofs(self._project, tree)
            if decision.is_witness:
                _add_witnesses(self._job, result, tree)
            if decision.withheld is None:
                _save_proof(self._job, self._register, result, tree, ignored_read)
        except OSError as error:
            return rules.NotStored(str(error.strerror))
        return decision.withheld


def _gaps_of_a_commit(evidence: rules.Evidence) -> Iterator[events.Event]:
    """What a fresh copy does not cure. A caller's variable is the caller's wish, and only costs the proof."""
    for foreign in evidence.foreign[:1]:
        yield events.Unconfirmed(RUN, "guarantee-missing", explain(foreign))
    for selector in evidence.selectors:
        if isinstance(selector, rules.Narrowed) and selector.kind != "variable":
            cause: Cause = "cached" if selector.kind == "option" else "guarantee-missing"
            yield events.Unconfirmed(RUN, cause, explain(selector))


def _add_witnesses(job: Job, result: Result, tree: str) -> None:
    project, run = job.project, result.run
    merge_of = job.checkout.merge_of if job.checkout else None
    witness = Witness("local", result.verdict, run.machine_class, run.time, run=run.id)
    if merge_of:
        add_witness(project, merge_of[1], witness._replace(stage="train", detail=f"onto {merge_of[2][:12]}"))
    add_witness(project, tree, witness)
    if setup := provisioning.current_setup(project.root):
        add_witness(project, tree, Witness("setup", "passed", run.machine_class, setup["time"]))


def _save_proof(
    job: Job, register: Sequence[Entry], result: Result, tree: str, ignored_read: Sequence[str]
) -> None:
    lapsing = (
        entry
        for entry in register
        if entry.disposition in LAPSING and entry.holds_on(result.run.machine_class)
    )
    lapses = min((entry.recheck or datetime.date.max for entry in lapsing), default=None)
    proofs.save_proof(
        job.project,
        tree,
        result.run.id,
        job.settings.command,
        sorted(result.ledger.site_folders),
        lapses.isoformat() if lapses else None,
        ignored_read,
    )
