"""A planted suite for unittest."""

from adapters.planting import NUMBERS, Planted
from harness.lab import IPV4

NUMBER = NUMBERS["unittest"]


def plant(project, strays: int) -> Planted:
    sleeps = {f"sleep {NUMBER * 1000 + number}": f"stray_{number}" for number in range(strays)}
    bodies = {name: f"os.system('{sleep} >/dev/null 2>&1 &')" for sleep, name in sleeps.items()}
    bodies |= {
        "dials": f"with socket.socket() as client: client.connect_ex(('{IPV4}', {NUMBER}))",
        "hangs": "with os.popen('sleep 600 &') as pipe: pipe.read()",
        "next": "pass",
        "skips": "self.skipTest('planted')",
    }
    methods = "".join(f"    def test_{name}(self):\n        {body}\n" for name, body in bodies.items())
    source = f"import os, socket, unittest\nclass Planted(unittest.TestCase):\n{methods}"
    project.write("unit/test_planted.py", source)
    prefix = "unit/test_planted.py::Planted::test_"
    owners = {sleep: prefix + name for sleep, name in sleeps.items()}
    dial = (f"{prefix}dials", f"{IPV4}:{NUMBER}")
    return Planted(
        "unit", "python -m unittest", len(bodies), owners, dial, f"{prefix}hangs", f"{prefix}skips"
    )
