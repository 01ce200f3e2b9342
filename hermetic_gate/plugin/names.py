"""Node ids as gate spells them: relative to the project's root, whatever pytest's rootdir."""

from __future__ import annotations

import os
from pathlib import Path

import pytest


class Names:
    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._files: dict[Path, str | None] = {}

    def of(self, node: pytest.Item | pytest.Collector) -> str:
        file, separator, rest = node.nodeid.partition("::")
        # xdist appends the group after "@", behind any parameters.
        if getattr(node.config.option, "loadgroup", False) and rest.rfind("@") > rest.rfind("]"):
            rest = rest[: rest.rfind("@")]
        if node.path not in self._files:
            self._files[node.path] = self.relative(str(node.path))
        if isinstance(node, pytest.Item) and not separator and not file.endswith(node.path.name):
            # A hook has put words of its own in the place of the id.
            inner = [each.name for each in node.listchain() if isinstance(each, (pytest.Class, pytest.Item))]
            separator, rest = "::", "::".join(inner)
        return (self._files[node.path] or file or ".") + separator + rest

    def relative(self, path: str) -> str | None:
        for spelling in (path, os.path.realpath(path)):
            if spelling.startswith(self._root):
                return spelling[len(self._root) :]
        return None
