"""What the rounds of a run share."""

from hermetic_gate.loop import Loop
from hermetic_gate.model.owners import Owners
from hermetic_gate.model.policy import Policy
from hermetic_gate.model.settings import Settings
from hermetic_gate.model.tally import Tally
from hermetic_gate.project.layout import Project
from hermetic_gate.supervisor.journal import Journal
from hermetic_gate.supervisor.selection import Selection
from hermetic_gate.supervisor.signals import Signals


class Context:
    def __init__(
        self, project: Project, settings: Settings, journal: Journal, loop: Loop, signals: Signals
    ) -> None:
        self.project = project
        self.settings = settings
        self.journal = journal
        self.loop = loop
        self.signals = signals
        self.owners = Owners()
        self.policy = Policy(settings)
        self.tally = Tally(self.policy, journal.add)
        self.selection = Selection(settings, self.policy, journal.ledger)
        self.runners_so_far = 0
        self._deadline = loop.now() + settings.timeout

    @property
    def time_left(self) -> float:
        return max(self._deadline - self.loop.now(), 0)

    @property
    def is_cut_short(self) -> bool:
        ledger = self.journal.ledger
        return bool(self.signals.caught or ledger.timed_out or ledger.refused)
