"""A planted suite for ctest, which needs no compiler."""

from adapters.planting import NUMBERS, Planted
from harness import need
from harness.lab import IPV4

NUMBER = NUMBERS["ctest"]


def write_tests(project, folder, scripts: dict[str, str], more="") -> None:
    need("ctest")
    lines = [f"add_test([[{name}]] sh -c [[{script}]])" for name, script in scripts.items()]
    project.write(f"{folder}/CTestTestfile.cmake", "\n".join([*lines, more]))


def plant(project, strays: int) -> Planted:
    sleeps = {f"sleep {NUMBER * 1000 + number}": f"stray_{number}" for number in range(strays)}
    scripts = {name: f"{sleep} >/dev/null 2>&1 &" for sleep, name in sleeps.items()}
    scripts |= {
        "dials": f"curl -s {IPV4}:{NUMBER}; true",
        "skips": "exit 77",
        "hangs": "(sleep 600 &) | cat",
        "next": ":",
    }
    write_tests(project, "ctest", scripts, "set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)")
    owners = {sleep: f"ctest::{name}" for sleep, name in sleeps.items()}
    return Planted(
        "ctest",
        "ctest",
        len(scripts),
        owners,
        ("ctest::dials", f"{IPV4}:{NUMBER}"),
        "ctest::hangs",
        "ctest::skips",
    )
