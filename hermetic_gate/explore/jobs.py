"""Quiet runs, side by side. Each has a process, because a run forks and takes over the signals."""

import itertools
import multiprocessing
import multiprocessing.connection
import signal
import traceback
from pathlib import Path
from typing import Any, NamedTuple, Self

from hermetic_gate.model.errors import Refusal, UsageError
from hermetic_gate.model.verdict import judge
from hermetic_gate.project.runs import load_run
from hermetic_gate.supervisor.request import Request
from hermetic_gate.supervisor.run import Finished, run_and_report

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(Exception):
    """A signal has ended the search."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


class _Job(NamedTuple):
    process: multiprocessing.process.BaseProcess
    errors: "multiprocessing.connection.Connection[Any, Any]"
    folder: Path


class Jobs:
    def __init__(self, folder: Path) -> None:
        self._folders = (folder / str(number) for number in itertools.count())
        self._running: dict[object, _Job] = {}  # by the pipe that closes when each ends
        self._caught: list[int] = []
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in _ENDING:
            if signal.getsignal(number) != signal.SIG_IGN:
                self._before[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *error: object) -> None:
        self._end_all()
        for job in self._running.values():
            job.process.join()
            job.errors.close()
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def __len__(self) -> int:
        return len(self._running)

    def start(self, request: Request) -> None:
        self._check()
        folder, forking = next(self._folders), multiprocessing.get_context("fork")
        settings = request.settings._replace(results=str(folder))
        request = request._replace(
            settings=settings, quiet=True, writes_register=False, conclude=lambda _: ()
        )
        errors, theirs = forking.Pipe(duplex=False)
        process = forking.Process(target=self._work, args=(request, theirs))
        process.start()
        theirs.close()
        self._running[errors] = _Job(process, errors, folder)

    def finish_one(self) -> Finished:
        """Wait for whichever ends first. Raises what that run raised."""
        job = self._running.pop(
            multiprocessing.connection.wait([each.errors for each in self._running.values()])[0]
        )
        with job.errors:
            try:
                said = job.errors.recv()
            except EOFError:
                said = ("died",)
        job.process.join()
        self._check()
        match said:
            case ("usage", text):
                raise UsageError(text)
            case ("refusal", cause, remedy, exit_code):
                raise Refusal(cause, remedy, exit_code)
            case ("bug", text):
                raise RuntimeError(text)
            case ("died",):
                cause = f"a job died with status {job.process.exitcode}"
                raise Refusal(cause, "If the machine ran out of memory, lower --jobs.")
        result = judge(load_run(job.folder))
        if refused := result.ledger.refused:
            raise Refusal(*refused)
        if result.ledger.interrupted:
            raise Stopped(result.ledger.interrupted.signal)
        return Finished(result, job.folder)

    def _work(self, request: Request, errors: "multiprocessing.connection.Connection[Any, Any]") -> None:
        self._running.clear()  # the other jobs are not this one's to end
        try:
            run_and_report(request)
            errors.send(())
        except UsageError as error:
            errors.send(("usage", str(error)))
        except Refusal as refusal:
            errors.send(("refusal", refusal.cause, refusal.remedy, refusal.exit_code))
        except Exception:
            errors.send(("bug", traceback.format_exc()))

    def _handle(self, number: int, frame: object) -> None:
        self._caught.append(number)
        self._end_all()

    def _end_all(self) -> None:
        for job in list(self._running.values()):
            job.process.terminate()

    def _check(self) -> None:
        if self._caught:
            raise Stopped(self._caught[0])
