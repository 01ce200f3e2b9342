"""The entry point, and the one place where an error becomes a message and an exit status."""

import os
import signal
import sys
from typing import NoReturn

from hermetic_gate.model.errors import EXIT_BUG, EXIT_USAGE, Refusal, UsageError
from hermetic_gate.reports.console import say


def main() -> NoReturn:
    _open_standard_descriptors()
    try:
        from hermetic_gate.cli.commands import dispatch

        status = dispatch(sys.argv[1:])
    except UsageError as error:
        say(f"gate: {error}")
        status = EXIT_USAGE
    except Refusal as refusal:
        say(f"gate: refused: {refusal.cause}\n{refusal.remedy}")
        status = refusal.exit_code
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    except Exception as error:
        say(f"gate: this is a bug in gate: {error!r}\n{_save_traceback()}")
        status = EXIT_BUG
    _leave(status)


def _open_standard_descriptors() -> None:
    """Or the next file that gate opens would become the command's input or output."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)


def _save_traceback() -> str:
    import tempfile
    import traceback

    text = traceback.format_exc()
    try:
        fd, path = tempfile.mkstemp(prefix="gate-bug-", suffix=".txt")
        with open(fd, "w", errors="backslashreplace") as file:
            file.write(text)
    except OSError:
        return text
    return f"Please report it, with the traceback in {path}"


def _leave(status: int) -> NoReturn:
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the interpreter tries again, and complains
    if status == 128 + signal.SIGINT:
        # A shell carries on with its script unless the child really died of the signal.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    sys.exit(status)
