"""What the rounds of a run share."""

from hermetic_gate.jail.view import Bind, Checkout, Overlay
from hermetic_gate.loop import Loop
from hermetic_gate.model.owners import Owners
from hermetic_gate.model.policy import Policy
from hermetic_gate.model.tally import Tally
from hermetic_gate.project.layout import Project
from hermetic_gate.reports.console import say
from hermetic_gate.supervisor.journal import Journal
from hermetic_gate.supervisor.request import Request
from hermetic_gate.supervisor.selection import Selection
from hermetic_gate.supervisor.signals import Signals


class Context:
    def __init__(self, request: Request, journal: Journal, loop: Loop, signals: Signals) -> None:
        self.request = request
        self.project = request.project
        if request.checkout and request.settings.isolation != "namespaces":
            self.project = _moved(request.project, request.checkout)
        self.settings = settings = request.settings
        self.journal = journal
        self.loop = loop
        self.signals = signals
        self.owners = Owners()
        self.policy = Policy(settings)
        self.tally = Tally(self.policy, journal.add)
        self.selection = Selection(request, self.policy, journal.ledger)
        self.runners_so_far = 0
        self._deadline = loop.now() + settings.timeout

    def tell(self, text: str) -> None:
        if not self.request.quiet:
            say(f"gate: {text}")

    @property
    def time_left(self) -> float:
        return max(self._deadline - self.loop.now(), 0)

    @property
    def is_cut_short(self) -> bool:
        ledger = self.journal.ledger
        return bool(self.signals.caught or ledger.timed_out or ledger.refused)


def _moved(project: Project, checkout: Checkout) -> Project:
    """With no mounts, the command runs in the copy itself, where links stand for the large ignored files."""
    for mount in checkout.mounts:
        if isinstance(mount, Overlay) or (isinstance(mount, Bind) and not mount.source):
            link = checkout.folder / mount.target.relative_to(project.tree)
            (link.rmdir if link.is_dir() and not link.is_symlink() else link.unlink)()
            link.symlink_to(mount.target)
    cwd, root, tree = (
        checkout.folder / path.relative_to(project.tree) for path in (project.cwd, project.root, project.tree)
    )
    return Project(cwd, root, tree, project.git_paths)
