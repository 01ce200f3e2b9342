"""A command that is running, and one that has ended."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.waiting import PATIENCE, wait_until


@dataclass(frozen=True, repr=False)
class Run:
    """What a command left behind. A test that fails shows the output of all its commands."""

    status: int  # negative after death by a signal
    stdout: str
    stderr: str
    folder: Path | None  # gate's results, if it wrote any

    def __repr__(self) -> str:
        return f"status {self.status}"

    def __str__(self) -> str:
        return f"status {self.status}\n--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"

    @property
    def result(self) -> dict:
        assert self.folder, "gate wrote no results"
        return json.loads((self.folder / "result.json").read_text())

    @property
    def outcomes(self) -> dict[str, str]:
        return {test["id"]: test["outcome"] for test in self.result["tests"]}

    @property
    def findings(self) -> list[dict]:
        return self.result["findings"]

    def named(self, status: str = "violation") -> set[tuple]:
        """The category, owner and target of each finding with this status."""
        return {(f["category"], f["owner"], f["target"]) for f in self.findings if f["status"] == status}

    def test(self, name: str) -> dict:
        (found,) = (test for test in self.result["tests"] if test["id"].endswith(f"::{name}"))
        return found

    def assert_tests_passed(self) -> None:
        """Some tests ran and all of them passed. The verdict may still be `failed`, for a finding."""
        assert set(self.outcomes.values()) == {"passed"}


class Process:
    """Its output goes to files, so that a leaked child cannot keep a test waiting."""

    def __init__(self, argv: list[str], env: dict[str, str], stdin: str, logs: Path, latest: Path):
        self._logs = Path(tempfile.mkdtemp(prefix="output-", dir=logs))
        self._latest = latest
        self._earlier_results = self._results()
        (self._logs / "stdin").write_text(stdin)
        with (
            open(self._logs / "stdin") as source,
            open(self._logs / "stdout", "w") as stdout,
            open(self._logs / "stderr", "w") as stderr,
        ):
            self._child = subprocess.Popen(
                argv, env=env, stdin=source, stdout=stdout, stderr=stderr, start_new_session=True
            )
        self.pid = self._child.pid

    @property
    def stdout(self) -> str:
        return (self._logs / "stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return (self._logs / "stderr").read_text(errors="replace")

    def wait_for(self, sign: Path | str) -> None:
        """Wait until a file exists, or until a text has been printed."""

        def seen() -> bool:
            ended = self._child.poll() is not None
            found = sign.exists() if isinstance(sign, Path) else sign in self.stdout + self.stderr
            assert found or not ended, f"the command ended before {sign} appeared"
            return found

        wait_until(seen, f"{sign} appears")

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, timeout: float = PATIENCE) -> Run:
        status = self._child.wait(timeout)
        results = self._results()
        return Run(status, self.stdout, self.stderr, None if results == self._earlier_results else results)

    def close(self) -> None:
        self._child.kill()
        print(self.wait())  # pytest shows this if the test failed

    def _results(self) -> Path | None:
        return self._latest.resolve() if self._latest.exists() else None
