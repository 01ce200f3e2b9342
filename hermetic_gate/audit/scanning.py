"""Apply every rule to every file."""

from collections.abc import Sequence
from pathlib import Path

from hermetic_gate.audit.files import choose_files
from hermetic_gate.audit.modules import Modules
from hermetic_gate.audit.names import Names
from hermetic_gate.audit.network import socket_sites
from hermetic_gate.audit.nondeterminism import nondeterministic_sites
from hermetic_gate.audit.parsing import TOO_DEEP
from hermetic_gate.audit.pipes import unbounded_sites
from hermetic_gate.audit.processes import Processes
from hermetic_gate.audit.sites import Audit, Site, Unread


class Scanner:
    def __init__(self, root: Path, paths: Sequence[Path]) -> None:
        self.root = root
        self._files, self._errors, self._passed_over = choose_files(paths)
        self._modules = Modules(root, self._files)
        self._names = Names(self._modules)
        self._processes = Processes(self._names)

    def audit(self) -> Audit:
        sites: list[Site] = []
        unread = [
            Unread(self._modules.label(Path(each.filename)), str(each.strerror)) for each in self._errors
        ]
        read = 0
        for file in self._files:
            found = self.scan(file)
            if isinstance(found, Unread):
                unread.append(found)
            else:
                sites += found
                read += 1
        sites.sort(key=lambda site: (site.tier, site[:5]))
        notes = (f"Passed over, since the audit reads only Python: {self._passed_over}.",)
        return Audit(read, sites, sorted(unread), notes=notes if self._passed_over else ())

    def scan(self, file: Path) -> list[Site] | Unread:
        module = self._modules.read(file)
        if isinstance(module, Unread):
            return module
        try:
            return [
                *self._processes.sites(module),
                *unbounded_sites(module, self._names),
                *socket_sites(module, self._names),
                *nondeterministic_sites(module, self._names),
            ]
        except RecursionError:
            return Unread(module.label, TOO_DEEP)
