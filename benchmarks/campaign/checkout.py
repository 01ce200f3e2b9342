"""A project on disk with its remote, and the commands that a user would type there, each one judged."""

import contextlib
import json
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.bench import Broken, expect
from benchmarks.campaign import oracle
from benchmarks.campaign.files import MARKS, REGISTER, files_of, register_of
from benchmarks.campaign.oracle import ORDINARY, Fault, Mark, Rule, Scene
from benchmarks.campaign.project import Project

_PATIENCE = 300  # seconds
_LOOK_EVERY = 0.02
_NEVER_PROVED = Fault(Rule.THIS_COMMIT, "pushed untested, though no run had earned a proof")


class Tools(NamedTuple):
    gate: Path
    environ: Mapping[str, str]
    bytecode: Path


class Interruption(NamedTuple):
    number: signal.Signals
    after_marks: int
    delay: float


class Ended(NamedTuple):
    status: int
    output: str
    marks: list[Mark]
    marks_at_signal: list[Mark] | None  # None if no signal was sent


class Checkout:
    def __init__(self, folder: Path, tools: Tools) -> None:
        self.folder = folder
        self.root = folder / "project"
        self.outside = folder / "outside"
        self.project = Project(())
        self.runs = 0
        self.faults: list[Fault] = []
        self.transcript: list[str] = []
        self._tools = tools
        self._written: set[str] = set()
        self._tree = ""
        self._unproved: dict[str, Fault | None] = {}  # by tree; None once a run has earned the proof
        self._has_remote = False
        self.root.mkdir()
        self.outside.mkdir()
        self.git("init", "-q", "--template=", "--initial-branch=main")

    def edit(self, project: Project, keeps_register: bool = False) -> None:
        self.project = project
        files = files_of(project, self.outside, self._tools.bytecode)
        for name in self._written - files.keys():
            (self.root / name).unlink()
        self._written = set(files)
        if not keeps_register:
            files[REGISTER] = register_of(project)
        for name, text in files.items():
            self.write(name, text)
        self.transcript.append(f"# {project}")

    def write(self, name: str | Path, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def commit(self, project: Project | None = None) -> None:
        if project:
            self.edit(project)
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "-m", "Change the project")
        self._tree = self.git("rev-parse", "HEAD^{tree}").strip()

    def git(self, *arguments: str) -> str:
        ended = self._execute(["git", *arguments])
        expect(ended.status == 0, f"git {shlex.join(arguments)} ended with {ended.status}:\n{ended.output}")
        return ended.output

    def gate(self, *arguments: str) -> None:
        """A command that judges nothing, and must work."""
        if self._execute([str(self._tools.gate), *arguments]).status != 0:
            self.record([Fault(Rule.FALSE_RED, f"`gate {' '.join(arguments[:2])}` did not work")])

    def run(
        self,
        *flags: str,
        scene: Scene = ORDINARY,
        environ: Mapping[str, str] | None = None,
        interruption: Interruption | None = None,
        keeps_news: bool = False,
        keeps_stamps: bool = False,
        may_refuse: bool = False,
    ) -> Ended:
        if not keeps_stamps:
            self._remove_stamps()
        earlier, register = self._latest_result(), (self.root / REGISTER).read_text()
        ended = self._execute([str(self._tools.gate), "run", *flags], environ, interruption)
        self.runs += 1
        if not keeps_news:
            self._restore_register(register)
        if may_refuse and ended.status == 2 and not ended.marks:
            return ended
        if ended.marks_at_signal is not None:
            scene = scene._replace(was_signalled=True)
        faults = oracle.judge_run(self.project, ended.marks, ended.status, scene)
        result = self._latest_result()
        if result != earlier and result.get("proof") and not faults:
            faults = oracle.judge_proof(self.project, ended.marks, scene)
        self.record(faults)
        self._note_proof(ended.marks, scene)
        return ended

    def run_unjudged(self) -> None:
        """With settings that the oracle does not know. Only a later push is judged."""
        self._execute([str(self._tools.gate), "run"])

    def merge(self, parts: Mapping[str, Sequence[Mark]], scene: Scene = ORDINARY) -> int:
        """`parts` has the marks of each results folder, in the order of the command line."""
        register = (self.root / REGISTER).read_text()
        status = self._execute([str(self._tools.gate), "merge", *parts]).status
        self.runs += 1
        self._restore_register(register)
        self.record(oracle.judge_merge(self.project, list(parts.values()), status, scene))
        return status

    def push(
        self,
        scene: Scene = ORDINARY,
        environ: Mapping[str, str] | None = None,
        keeps_stamps: bool = False,
        along_with: Sequence[str] = (),
    ) -> Ended:
        """`along_with` are refs that get the commit in the same push, and that are named first."""
        self.install_hook()
        if not keeps_stamps:
            self._remove_stamps()
        branch = f"refs/heads/push-{self.runs}"
        refs = [f"HEAD:{ref}" for ref in (*along_with, branch)]
        ended = self._execute(["git", "push", "-q", str(self.folder / "remote"), *refs], environ)
        self.runs += 1
        went_through = (self.folder / "remote" / branch).exists()
        unproved = self._unproved.get(self._tree, _NEVER_PROVED)
        self.record(oracle.judge_push(self.project, ended.marks, went_through, unproved, scene))
        if ended.marks:
            self._note_proof(ended.marks, scene)
        return ended

    def install_hook(self) -> None:
        if not self._has_remote:
            self.git("init", "-q", "--template=", "--bare", str(self.folder / "remote"))
            self.gate("hook", "install")
            self._has_remote = True

    def credit(self, marks: Sequence[Mark]) -> None:
        """An earlier run speaks for this tree too, since nothing that it saw has changed."""
        self._note_proof(marks, ORDINARY)

    def withdraw_proof(self, how: str) -> None:
        self._unproved[self._tree] = Fault(Rule.WITHDRAWN, f"pushed untested after a run that {how}")

    def record(self, faults: Sequence[Fault]) -> None:
        self.faults += faults
        self.transcript += [f"FAULT  {fault.rule.value}: {fault.kind}" for fault in faults]

    def _note_proof(self, marks: Sequence[Mark], scene: Scene) -> None:
        """Keeps the campaign's own book of the trees that may be pushed untested."""
        faults = oracle.judge_proof(self.project, marks, scene)
        if faults:
            self._unproved.setdefault(
                self._tree, faults[0]._replace(kind=f"pushed untested: {faults[0].kind}")
            )
        else:
            self._unproved[self._tree] = None

    def _restore_register(self, text: str) -> None:
        if (self.root / REGISTER).read_text() != text:
            self.write(REGISTER, text)

    def _remove_stamps(self) -> None:
        for stamp in self.root.glob("*.stamp"):
            stamp.unlink()

    def _latest_result(self) -> dict[str, object]:
        try:
            return dict(json.loads((self.root / ".gate/latest/result.json").read_bytes()))
        except (OSError, ValueError):  # there was no run yet, or it was killed
            return {}

    def _marks(self) -> list[Mark]:
        *lines, _unfinished = (self.outside / MARKS).read_text().split("\n")
        return [Mark(*line.split("\t")) for line in lines]

    def _execute(
        self,
        argv: list[str],
        environ: Mapping[str, str] | None = None,
        interruption: Interruption | None = None,
    ) -> Ended:
        (self.outside / MARKS).write_text("")
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            child = subprocess.Popen(
                argv,
                cwd=self.root,
                env={**self._tools.environ, **(environ or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            status, marks_at_signal = self._watch(child, interruption)
            output.seek(0)
            ended = Ended(status, output.read(), self._marks(), marks_at_signal)
        variables = [f"{name}={value}" for name, value in (environ or {}).items()]
        self.transcript.append(f"$ {shlex.join([*variables, *argv])}\n{ended.output}[{status}]")
        self.transcript += [f"  mark: {' '.join(mark)}" for mark in ended.marks]
        return ended

    def _watch(
        self, child: subprocess.Popen[bytes], interruption: Interruption | None
    ) -> tuple[int, list[Mark] | None]:
        """Waits for the end, sends the signal when it is due, and stops rounds that would go on for ever."""
        deadline = time.monotonic() + _PATIENCE
        marks_at_signal = None
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.wait(_LOOK_EVERY), marks_at_signal
            marks = self._marks()
            if interruption and marks_at_signal is None and len(marks) >= interruption.after_marks:
                time.sleep(interruption.delay)
                marks_at_signal = self._marks()
                self.transcript.append(f"# {interruption.number.name} after {len(marks_at_signal)} marks")
                if interruption.number is signal.SIGKILL:
                    return _kill(child), marks_at_signal
                child.send_signal(interruption.number)
            if oracle.has_too_many_rounds(self.project, marks):
                return _kill(child), marks_at_signal
            if time.monotonic() > deadline:
                _kill(child)
                raise Broken(f"{child.args!r} did not end in {_PATIENCE} s")


def _kill(child: subprocess.Popen[bytes]) -> int:
    """Its descendants go too, so that none leaves a mark in the next run's file."""
    first = psutil.Process(child.pid)
    for process in (first, *first.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    return child.wait()
