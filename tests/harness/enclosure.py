"""The namespaces that the suite itself runs in.

gate gives its command a private /tmp. A fake home under /tmp would thus be hidden, and unwritable
from the jail, whatever gate did about homes, and tests of those promises could not fail. So the
suite moves into a mount namespace where its temporary folder also appears in an ordinary place.
It leaves the network behind in the same step. xdist workers inherit all this.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.programs import kernel
from harness.tools import REPOSITORY

PLACE = "HARNESS_PLACE"
OBSTACLE = "HARNESS_OBSTACLE"


def enter(config: pytest.Config) -> None:
    """Enclose this process, which must still have a single thread."""
    if hasattr(config, "workerinput"):
        return
    if sys.platform != "linux":
        os.environ[OBSTACLE] = "namespaces need Linux"
        return
    backing = tempfile.TemporaryDirectory(prefix="gate-tests-")
    config.add_cleanup(backing.cleanup)
    os.chmod(backing.name, 0o755)
    try:
        place = _unused_place()
        kernel.isolate()
        kernel.bind(backing.name, place)
    except OSError as error:
        os.environ[OBSTACLE] = f"cannot make namespaces here: {error}"
    else:
        os.environ[PLACE] = place


@contextmanager
def folder() -> Iterator[Path]:
    """A throw-away folder that is in no repository and under none of the jail's private folders."""
    if OBSTACLE in os.environ:
        pytest.skip(os.environ[OBSTACLE])
    with tempfile.TemporaryDirectory(prefix="lab-", dir=os.environ[PLACE]) as name:
        os.chmod(name, 0o755)
        yield Path(name)


def _unused_place() -> str:
    in_use = [REPOSITORY, Path(sys.prefix), Path(sys.base_prefix), Path(tempfile.gettempdir())]
    for place in ("/srv", "/media", "/mnt"):
        if os.path.isdir(place) and not any(path.is_relative_to(place) for path in in_use):
            return place
    raise FileNotFoundError("none of /srv, /media and /mnt is free to mount on")
