"""Find and parse the modules that imports name. Each file is read once, and only when it is needed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hermetic_gate.audit.parsing import parse
from hermetic_gate.audit.scopes import Module
from hermetic_gate.audit.sites import Unread


class Modules:
    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self._root = root
        self._tops = list(dict.fromkeys(map(_above_packages, dict.fromkeys(file.parent for file in files))))
        self._parsed: dict[Path, Module | Unread] = {}
        self._stems: dict[Path, Module | None] = {}
        self._found: dict[tuple[Path, str], Path | None] = {}

    def label(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def read(self, file: Path) -> Module | Unread:
        if file not in self._parsed:
            self._parsed[file] = parse(file, self.label(file))
        return self._parsed[file]

    def at(self, stem: Path) -> Module | None:
        """The package or the module that has this path, less `.py`."""
        if stem not in self._stems:
            file = next(filter(os.path.isfile, (stem / "__init__.py", Path(f"{stem}.py"))), None)
            module = self.read(file) if file else None
            self._stems[stem] = module if isinstance(module, Module) else None
        return self._stems[stem]

    def find(self, name: str, importer: Module) -> Path | None:
        """Where `import name` leads: near the importer first, then anywhere in the audited code."""
        folder = importer.path.parent
        if (folder, name) not in self._found:
            near = [place for each in self._around(_above_packages(folder)) for place in (each, each / "src")]
            stems = [place / name for place in (*near, *self._tops)]
            self._found[folder, name] = next(filter(_is_module, stems), None) or next(
                filter(os.path.isdir, stems[: len(near)]), None
            )
        return self._found[folder, name]

    def conftests(self, module: Module) -> Iterator[Module]:
        folder = module.path.parent
        folders = [each for each in (folder, *folder.parents) if each.is_relative_to(_above_packages(folder))]
        return filter(None, (self.at(each / "conftest") for each in (*folders, *self._around(folder))))

    def _around(self, folder: Path) -> list[Path]:
        return [folder, *(each for each in folder.parents if each.is_relative_to(self._root))]


def _is_module(stem: Path) -> bool:
    return os.path.isfile(stem / "__init__.py") or os.path.isfile(f"{stem}.py")


def _above_packages(folder: Path) -> Path:
    return next(
        (each for each in (folder, *folder.parents) if not os.path.isfile(each / "__init__.py")), folder
    )
