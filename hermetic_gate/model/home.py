"""The settings that furnish the scratch HOME: `home-files` and `git-config`."""

from hermetic_gate.model import values


def home_file(value: object) -> str:
    """A path from the real home."""
    return values.text(value).removeprefix("~/")


def git_keys(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise ValueError('expected a table, such as { "init.defaultBranch" = "main" }')
    return tuple((key, values.scalar(key, item)) for key, item in value.items())
