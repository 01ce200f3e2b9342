"""A planted suite for bats."""

from adapters.planting import NUMBERS, Planted
from harness import need
from harness.lab import IPV4

NUMBER = NUMBERS["bats"]


def write_tests(project, file, scripts: dict[str, str], more="") -> None:
    need("bats")
    tests = [f'@test "{name}" {{\n  {script}\n}}' for name, script in scripts.items()]
    project.write(file, "\n".join([more, *tests, ""]))


def plant(project, strays: int) -> Planted:
    sleeps = {f"sleep {NUMBER * 1000 + number}": f"stray {number}" for number in range(strays)}
    scripts = {name: f"{sleep} >/dev/null 2>&1 3>&- &" for sleep, name in sleeps.items()}
    scripts |= {
        "dials": f"curl -s {IPV4}:{NUMBER} || true",
        "hangs": "(sleep 600 &) | cat",
        "next": "true",
        "skips": "skip planted",
    }
    write_tests(project, "bats/planted.bats", scripts)
    prefix = "bats/planted.bats::"
    owners = {sleep: prefix + name for sleep, name in sleeps.items()}
    dial = (f"{prefix}dials", f"{IPV4}:{NUMBER}")
    return Planted("bats", "bats .", len(scripts), owners, dial, f"{prefix}hangs", f"{prefix}skips")
