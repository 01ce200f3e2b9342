"""Under the `order` condition, pytest runs in one process and to its end, and imports only the files that it must."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from .names import Names


class InOrder:
    def __init__(self, names: Names, files: Sequence[str] | None) -> None:
        self._names = names
        self._files = None if files is None else set(files)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        config.option.maxfail = 0
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        yield

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._files is None or collection_path.is_dir() or collection_path.name == "__init__.py":
            return None
        name = self._names.relative(str(collection_path))
        return None if name is None or name in self._files else True
