"""Furnish the scratch HOME."""

from collections.abc import Mapping
from pathlib import Path

from hermetic_gate.plugin.git_defaults import write_git_defaults


def furnish_home(home: Path, checkout: Path, links: Mapping[str, Path]) -> None:
    write_git_defaults(home, trusted=[str(checkout), f"{checkout}/*"])
    for name, target in links.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).symlink_to(target)
