"""A planted suite for pytest."""

from adapters.planting import NUMBERS, Planted
from harness.lab import IPV4

NUMBER = NUMBERS["pytest"]
_FILE = "py/test_planted.py"
_SUITE = """
    import subprocess, pytest

    @pytest.mark.parametrize("seconds", {seconds})
    def test_stray(seconds):
        subprocess.Popen(["sleep", str(seconds)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def test_dials():
        subprocess.run(["curl", "-s", "{target}"])

    def test_skips():
        pytest.skip("planted")

    def test_hangs():
        subprocess.run("sleep 600 &", shell=True, stdout=subprocess.PIPE)

    def test_next():
        pass
"""


def plant(project, strays: int) -> Planted:
    seconds = range(NUMBER * 1000, NUMBER * 1000 + strays)
    target = f"{IPV4}:{NUMBER}"
    project.write(_FILE, _SUITE.format(seconds=seconds, target=target))
    return Planted(
        folder="py",
        command="pytest -q",
        tests=strays + 4,
        strays={f"sleep {each}": f"{_FILE}::test_stray[{each}]" for each in seconds},
        dial=(f"{_FILE}::test_dials", target),
        hang=f"{_FILE}::test_hangs",
        skip=f"{_FILE}::test_skips",
    )
