"""Tell gate where this run's selection and its code came from.

Each thing that had a say in the selection, and may not be of the tree, is told as KIND:NAME.

    option    --lf, --sw or --testmon left tests out, from what it remembers of an earlier run
    plugin    an installed plugin left tests out, for reasons of its own
    cache     a hook left tests out, while pytest's cache held something that it could have read
    file      a settings file or a conftest.py above the work tree
    variable  a variable has the value of an argument that selects tests; gate knows whose it is
    unknown   the question could not be answered
"""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import Any

import pytest

from . import messages
from .choosing import choosing_variables, gives_a_selector
from .link import Link

_REMEMBERING = {"_pytest.cacheprovider": "--lf", "_pytest.stepwise": "--sw"}
_BY_ARGUMENTS = ("_pytest.mark", "_pytest.main")  # -k, -m and --deselect
_SELECTING_OPTIONS: tuple[str, ...] = ("inifilename", "rootdir", "confcutdir")
_SELECTING_OPTIONS += (
    "file_or_dir",
    "keyword",
    "markexpr",
    "deselect",
    "ignore",
    "ignore_glob",
    "override_ini",
)
_SELECTING_DEFAULTS = {
    "testpaths": [],
    "python_files": ["test_*.py", "*_test.py"],
    "python_classes": ["Test"],
    "python_functions": ["test"],
}
_TESTMON_ON = ("testmon", "testmon_nocollect", "testmon_forceselect")
_TESTMON_OFF = ("testmon_noselect", "no-testmon")
_INSTALLED = ("/site-packages/", "/dist-packages/")


class Provenance:
    def __init__(self, link: Link, other_trees: list[str]) -> None:
        self._link = link
        self._other_trees = [os.path.join(tree, "") for tree in other_trees]
        root = Path(link.terms.root)
        self._tree = next((each for each in (root, *root.parents) if os.path.lexists(each / ".git")), root)
        self._environ = dict(os.environ)  # before a conftest changes it
        self._narrowed_by: dict[str, None] = {}
        self._selectors: set[str] = set()
        self._foreign: dict[str, str] = {}
        self._looked_at: set[str] = set()
        self._unexplained = 0  # tests that were collected, and that no argument left out
        self._memory: str | None = None
        self._told: object = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        self._ask(self._read_configuration, config)

    def pytest_itemcollected(self) -> None:
        self._unexplained += 1

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._ask(self._blame_deselection, len(items), sys._getframe(1))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Told now as well, because a test may take the interpreter with it."""
        self._ask(self._read_collection, session)
        self._tell()

    def pytest_sessionfinish(self) -> None:
        self._tell()

    def _ask(self, question: Any, *arguments: object) -> None:
        try:
            question(*arguments)
        except Exception as error:  # it would end the suite
            self._narrowed_by[f"unknown:{type(error).__name__}"] = None

    def _tell(self) -> None:
        if self._other_trees:
            self._ask(self._find_foreign_modules)
        narrowed_by, foreign = list(self._narrowed_by), dict(self._foreign)
        if self._told != (narrowed_by, foreign):
            self._told = (narrowed_by, foreign)
            self._link.tell(messages.Provenance(narrowed_by, foreign, sorted(self._selectors)))

    def _read_configuration(self, config: pytest.Config) -> None:
        selectors = self._selectors = _selectors(config)
        self._narrowed_by |= dict.fromkeys(choosing_variables(self._environ, selectors))
        if config.inipath and config.inipath.parent in self._tree.parents:
            is_set = any(config.getini(name) != default for name, default in _SELECTING_DEFAULTS.items())
            if is_set or gives_a_selector(shlex.join(config.getini("addopts")), selectors):
                self._narrowed_by[f"file:{config.inipath}"] = None
        options = vars(config.option)
        testmon_selects = any(options.get(name) for name in _TESTMON_ON)
        testmon_selects &= not any(options.get(name) for name in _TESTMON_OFF)
        testmon_data = config.rootpath / self._environ.get("TESTMON_DATAFILE", ".testmondata")
        if testmon_selects and testmon_data.exists():  # it passes over whole files without a word
            self._narrowed_by["option:--testmon"] = None
        if config.pluginmanager.has_plugin("cacheprovider") and not options.get("cacheclear"):
            cache = config.rootpath / os.path.expanduser(os.path.expandvars(config.getini("cache_dir")))
            self._memory = str(cache) if _remembers(cache) else None

    def _blame_deselection(self, count: int, frame: Any) -> None:
        while frame.f_globals.get("__name__", "").partition(".")[0] == "pluggy":
            frame = frame.f_back
        module, file = frame.f_globals.get("__name__", ""), frame.f_code.co_filename
        if module in _BY_ARGUMENTS or frame.f_globals.get("__package__") == __package__:
            self._unexplained -= count
        elif count and module in _REMEMBERING:
            self._narrowed_by[f"option:{_REMEMBERING[module]}"] = None
        elif count and any(folder in file for folder in _INSTALLED):
            self._narrowed_by[f"plugin:{module.partition('.')[0]}"] = None

    def _read_collection(self, session: pytest.Session) -> None:
        manager = session.config.pluginmanager
        if manager.has_plugin("lfplugin-collskip"):  # with it, --lf does not even collect the rest
            self._narrowed_by["option:--lf"] = None
        if self._memory and self._unexplained > len(session.items):
            self._narrowed_by[f"cache:{self._memory}"] = None
        for name, _ in manager.list_name_plugin():
            if name.endswith("/conftest.py") and Path(name).parent in self._tree.parents:
                self._narrowed_by[f"file:{name}"] = None

    def _find_foreign_modules(self) -> None:
        own = os.path.join(self._tree, "")
        environments = [os.path.join(os.path.realpath(each), "") for each in (sys.prefix, sys.base_prefix)]
        for name, module in list(sys.modules.items()):
            file = _file_of(module)
            if not file or file in self._looked_at or name.startswith(str(__package__)):
                continue
            self._looked_at.add(file)
            real = os.path.realpath(file)
            # The innermost decides: an environment, or this work tree, can lie inside another.
            around = [place for place in (*self._other_trees, own, *environments) if real.startswith(place)]
            is_installed = any(folder in real for folder in _INSTALLED)
            if not is_installed and max(around, key=len, default=own) in self._other_trees:
                self._foreign[name] = real


def _file_of(module: object) -> str | None:
    """Without asking the module, which would wake a lazy one."""
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return file if isinstance(file, str) and os.path.isabs(file) else None


def _selectors(config: pytest.Config) -> set[str]:
    """The values of the arguments that select tests, and the parts of those that are paths."""
    selectors = set()
    for name in _SELECTING_OPTIONS:
        given = getattr(config.option, name, None) or []
        for value in [given] if isinstance(given, str) else map(str, given):
            inner = value.removeprefix(str(config.rootpath))
            if inner.strip("./"):
                selectors.update([value, value.rstrip("/"), *inner.replace("::", "/").split("/")])
    return selectors - {"", ".", ".."}


def _remembers(cache: Path) -> bool:
    """Whether the cache holds more than the ids of the tests."""
    values = (file for file in (cache / "v").rglob("*") if file.is_file() and file.name != "nodeids")
    return any(file.stat().st_size > len("{}") for file in values)
