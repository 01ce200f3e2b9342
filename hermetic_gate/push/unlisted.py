"""The ignored paths that a run in the work tree needs, and that `ignored` would hide from a commit's tests."""

import contextlib
import glob
import os
import sys
from collections.abc import Callable

from hermetic_gate.job import Job
from hermetic_gate.push.ignored import Listed, Listing, ignored_in, is_cache, is_tools_own


def unlisted_but_needed(job: Job, stack: contextlib.ExitStack) -> Callable[[], list[str]]:
    """Call this before the run, and what it returns after it. That gives patterns for the setting."""
    project = job.project
    listing = Listing.of(project, job.settings.ignored)
    ignored = (path for path in ignored_in(project.tree) if project.tree / path not in job.other_trees)
    unlisted = [path for path in ignored if listing.lists(path) is not Listed.WHOLE and not is_cache(path)]
    environments = [path for path in unlisted if is_tools_own(project.tree, path)]
    others = [path for path in unlisted if path not in environments]
    watch = None
    if others and sys.platform == "linux":
        from hermetic_gate.push.reads import ReadWatch  # late: it needs Linux

        with contextlib.suppress(OSError):
            watch = stack.enter_context(contextlib.closing(ReadWatch(others)))
            watch.begin(project.tree)

    def patterns() -> list[str]:
        read = [path for path in watch.reads().paths if not listing.names(path)] if watch else []
        used = [top for top in others if any(f"{path}/".startswith(f"{top}/") for path in read)]
        return [
            glob.escape(os.path.relpath(project.tree / path, project.root)) for path in (*environments, *used)
        ]

    return patterns
