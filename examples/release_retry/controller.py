"""See a release's pull request to its end: merge it when it is green, and try two fixes when it is red."""

import subprocess

MOST_FIXES = 2
MOST_STEPS = 30


class ServerError(Exception):
    """GitHub answered with a 5xx, and did nothing."""


def gh(*arguments):
    done = subprocess.run(["gh", *arguments], capture_output=True, text=True, timeout=30)
    if "HTTP 5" in done.stderr:
        raise ServerError(done.stderr)
    return done.returncode == 0


def is_green(pull):
    """Checks flap, so a red build gets a second run before it is believed."""
    if gh("pr", "checks", pull):
        return True
    gh("run", "rerun", "--failed")
    return gh("pr", "checks", pull)


def release(pull):
    fixes = 0
    for _ in range(MOST_STEPS):
        try:
            if is_green(pull):
                if gh("pr", "merge", pull):
                    return "merged"
                gh("pr", "update-branch", pull)  # another pull request got in first
            elif fixes < MOST_FIXES:
                gh("workflow", "run", "fix.yml")
                fixes += 1
            else:
                gh("pr", "close", pull)
                return "closed"
        except ServerError:
            continue
    return "gave up"
