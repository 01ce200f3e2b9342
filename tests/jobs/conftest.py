import pytest

# `meet` returns only when that many jobs have come, so the tests that call it overlap.
HELPERS = """
    import os, pathlib, time

    def lane():
        return os.environ.get("PYTEST_XDIST_WORKER", "")

    def meet(count, place="meeting"):
        pathlib.Path(f"{place}-{lane()}").touch()
        while len(list(pathlib.Path().glob(f"{place}-*"))) < count:
            time.sleep(0.01)

    def note(*words):
        with open("diary", "a") as diary:
            print(*words, file=diary)
"""


@pytest.fixture
def suite(project):
    """Write test files, by the letters in their names. Each has the helpers."""

    def write(**sources):
        for name, source in sources.items():
            file = project.write(f"test_{name}.py", source)
            file.write_text("import os, pytest\nfrom helpers import *\n" + file.read_text())

    project.write("helpers.py", HELPERS)
    return write


@pytest.fixture
def diary(project):
    return lambda: [line.split() for line in (project.root / "diary").read_text().splitlines()]
