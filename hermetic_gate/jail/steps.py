"""Name the step of building a jail that failed, so that the refusal can give its cause."""

import contextlib
from collections.abc import Iterator


class StepFailed(Exception):
    def __init__(self, step: str, errno: int) -> None:
        super().__init__(step)
        self.step = step
        self.errno = errno


@contextlib.contextmanager
def step(name: str) -> Iterator[None]:
    """`name` completes the sentence "gate cannot …"."""
    try:
        yield
    except OSError as error:
        raise StepFailed(name, error.errno or 0) from error
