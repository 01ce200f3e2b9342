"""What a service prints, with its credentials masked."""

from collections.abc import Sequence

from hermetic_gate.model.masking import mask_in_prose, mask_values
from hermetic_gate.record.log import OutputLog

_LONGEST_LINE = 1 << 16
_TAIL = 4000  # characters
_SHORTEST_PART = 8


class ServiceLog:
    """Of one process and its children. It takes whole lines, so that a read cannot cut a secret in two."""

    def __init__(self, file: OutputLog | None, secrets: Sequence[str], mark: str = "") -> None:
        """With no file, only the end is kept. The `mark` begins each line of the file."""
        self._mark = mark
        self._file = file
        parts = [part for secret in secrets if "\n" in secret for part in secret.splitlines()]
        self.secrets = [*secrets, *(part for part in parts if len(part) >= _SHORTEST_PART)]
        self._unended = b""
        self._tail = ""

    def write(self, data: bytes) -> None:
        lines, newline, self._unended = (self._unended + data).rpartition(b"\n")
        self._keep(lines + newline)
        if len(self._unended) > _LONGEST_LINE:
            self.end_line()

    def end_line(self) -> None:
        if self._unended:
            self._keep(self._unended + b"\n")
            self._unended = b""

    def last_lines(self, count: int) -> list[str]:
        return [line.expandtabs() for line in self._tail.splitlines() if line.strip()][-count:]

    def _keep(self, lines: bytes) -> None:
        text = mask_in_prose(mask_values(lines.decode(errors="surrogateescape"), self.secrets))
        self._tail = (self._tail + text)[-_TAIL:]
        if self._file:
            marked = "".join(f"{self._mark}{line}\n" for line in text.split("\n")[:-1])
            self._file.write(marked.encode(errors="surrogateescape"))
