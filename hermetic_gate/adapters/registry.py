"""The adapters, in the order in which they attach and finish."""

from hermetic_gate.adapters.base import Adapter
from hermetic_gate.adapters.go import GoAdapter
from hermetic_gate.adapters.junit import JunitAdapter
from hermetic_gate.adapters.pytest.adapter import PytestAdapter

ADAPTERS: list[type[Adapter]] = [
    GoAdapter,
    PytestAdapter,
    JunitAdapter,  # last, since its files may repeat or supply the results of another
]
