"""Gather the evidence on which a tree's proof is kept or withdrawn, and act on the decision."""

import contextlib
import os
import shlex
import sys
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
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
from hermetic_gate.project.settings_file import OWN_FILE, PYPROJECT
from hermetic_gate.push import freshness, home_files, keeping, proofs, rules, selecting
from hermetic_gate.push.family import Family, family_of
from hermetic_gate.push.ignored import PYTEST_SETTINGS, Listing, is_tools_own
from hermetic_gate.push.repository import peel
from hermetic_gate.push.stamps import Stamps, starts_make
from hermetic_gate.push.watching import Watch
from hermetic_gate.push.witnesses import Witness
from hermetic_gate.push.wording import explain
from hermetic_gate.register.entries import Entry

if TYPE_CHECKING:
    from hermetic_gate.push.reads import ReadWatch

_MOST_READS_NAMED = 200


class Inquiry:
    """What must be seen before a run, and what is made of it afterwards."""

    def __init__(
        self,
        job: Job,
        configured: Settings,
        register: Sequence[Entry],
        stack: contextlib.ExitStack,
        extends: tuple[str, ...] = (),
    ) -> None:
        """`extends` is the command to which the job's adds arguments, if it does."""
        self._job = job
        self._register = register
        self._project = project = job.project
        self._has_command = bool(configured.command)
        settings = job.settings._replace(command=extends or job.settings.command)
        self._departure = rules.departure(
            settings, configured, project.cwd != project.root, job.personal.unproving
        )
        if self._departure is None and settings.command != job.settings.command:
            self._departure = rules.AddedArguments()
        self._stack = stack
        self._flaw_at_start: rules.NotFresh | rules.NotCompared | None = rules.NotCompared()
        self._has_uncommitted_register = False
        self._pytest_settings: list[str] = []  # ignored ones
        self._ignored: Sequence[str] = ()  # in the work tree
        self._stamps: Stamps | None = None
        self._stamps_at_start: dict[str, int] = {}
        self._watch: ReadWatch | None = None
        self._notices: list[str] = []
        self._family: Family | None = None
        self._register_digest = ""
        self._own_register = keeping.own_register(job)
        self._home_files = [str(host.real_homes()[0] / name) for name in job.settings.home_files]
        self._home_digest = home_files.digest_of(self._home_files) if self._departure is None else ""

    def begin(self, carried: Sequence[str], borrowed_settings: Sequence[str]) -> Job:
        """Returns the job to run, which also watches for reads of the `carried` files."""
        if self._job.checkout:
            self._begin_on_commit(carried, borrowed_settings)
        else:
            self._begin_in_work_tree()
        self._files = Watch(self._job, self._family, self._home_files, self._ignored)
        return self._job._replace(watched=self._files.files)

    def _put_at_stake(self, tree: str) -> Family:
        project = self._project
        self._family = family_of(project, tree, self._job.settings)
        self._register_digest = keeping.register_digest(self._job, self._family)
        for subject in (proofs.subject_of(project, tree), self._family.digest):
            self._stack.enter_context(proofs.at_stake(project, subject))
        return self._family

    def _begin_on_commit(self, carried: Sequence[str], borrowed_settings: Sequence[str]) -> None:
        checkout = self._job.checkout
        assert checkout is not None
        self._flaw_at_start = (
            rules.NotFresh("uncommitted", borrowed_settings[0]) if borrowed_settings else None
        )
        if rules.can_withdraw(self._departure):
            self._put_at_stake(checkout.tree)
        if watch := self._watch_reads(carried):
            self._job = self._job._replace(checkout=checkout._replace(when_shown=watch.begin))

    def _begin_in_work_tree(self) -> None:
        project = self._project
        try:
            self._stamps = Stamps(project.tree, project.cwd, self._job.settings.command)
            self._stamps_at_start = self._stamps.find()
            is_at_stake = rules.can_withdraw(self._departure) and project.git_paths
            if is_at_stake and (head := peel(project, ["HEAD"])[0]):
                family = self._put_at_stake(head.tree)
                if self._departure is None:
                    self._survey_work_tree(family)
        except (GitFailed, Refusal) as error:  # a run needs no Git; only a proof does
            self._flaw_at_start = rules.NotCompared(str(error))

    def _survey_work_tree(self, family: Family) -> None:
        project = self._project
        listing = Listing.of(project, self._job.settings.ignored)
        register = Path(os.path.normpath(project.root / self._job.settings.register))
        ignored, self._flaw_at_start = freshness.survey(
            project.tree, listing, [*self._job.other_trees, register]
        )
        self._ignored = ignored
        self._has_uncommitted_register = (
            bool(family.register) and not family.has_register and register.exists()
        )
        for path in ignored:
            name = os.path.basename(path)
            if name in (OWN_FILE, PYPROJECT) and project.tree / path == project.root / name:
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

    def conclude(self, result: Result, folder: Path) -> Iterator[events.Event]:
        """`folder` has the run's events."""
        path = self._job.environ.get("PATH")
        yield from map(events.Notice, provisioning.reminders(self._project.root, result, path))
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
        withheld = self._settle(evidence, result, tree, ignored_read, folder)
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
        foreign: list[rules.ForeignImport | rules.ReadWorkTree] = [
            rules.ForeignImport(*each) for told in ledger.provenance for each in told.foreign_modules.items()
        ]
        foreign += self._files.read_of_work_trees(ledger)
        files: rules.Files = rules.Dirty() if ledger.tree.dirty else rules.NotCompared()
        departure = self._departure
        if isinstance(departure, rules.AddedArguments) and rules.were_arguments_refused(result):
            departure = rules.OtherCommand()
        if departure is None:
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
            departure=departure,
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
        tree = result.ledger.tree
        if tree.code_dirty:
            return rules.Dirty()
        if tree.dirty:
            rest = self._compare(result, but=self._family.register if self._family else None)
            return rules.Dirty(is_only_the_register=True, is_otherwise_fresh=isinstance(rest, rules.Fresh))
        if self._has_uncommitted_register:
            return rules.NotFresh("uncommitted", self._job.settings.register)
        return self._compare(result, but=None)

    def _compare(self, result: Result, but: str | None) -> rules.Files:
        if self._flaw_at_start is not None:
            return self._flaw_at_start
        if self._job.checkout:
            return rules.Fresh()
        if result.ledger.tree_changed:
            return rules.ChangedDuringRun()
        try:
            return freshness.compare(self._project.tree, result.run.began, but=but)
        except (OSError, GitFailed, Refusal) as error:
            return rules.NotCompared(str(error))

    def _settle(
        self, evidence: rules.Evidence, result: Result, tree: str, ignored_read: Sequence[str], folder: Path
    ) -> rules.NoProofReason | None:
        job, family, run, decision = self._job, self._family, result.run, rules.decide(evidence)
        shelf = proofs.Shelf(self._project, job.personal.files)
        try:
            if decision.withdraws:
                proofs.withdraw(self._project, proofs.subject_of(self._project, tree))
            if decision.withdraws and family:
                proofs.withdraw(self._project, family.digest)
            if decision.is_witness:
                keeping.add_witnesses(
                    job, tree, Witness("local", result.verdict, run.machine_class, run.time, run=run.id)
                )
            if family and rules.speaks_for_family(evidence):
                record = keeping.record_of(job, result, tree)._replace(
                    ignored_read=ignored_read,
                    own_register=self._own_register,
                    register_digest=self._register_digest,
                    home_files=self._home_files,
                    home_digest=self._home_digest,
                )
                if decision.withheld is None:
                    shelf.keep_proof(record._replace(lapses=keeping.first_lapse(job, self._register)))
                read, has_passed = self._files.read_of_family(result.ledger), decision.withheld is None
                shelf.keep_tested(
                    family.digest, record._replace(results=str(folder), read=read, has_passed=has_passed)
                )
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
