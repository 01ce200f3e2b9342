"""Without gate, the first test hangs for ten minutes. Run it with `gate run`."""

import subprocess
from pathlib import Path


def test_apply():
    done = subprocess.run(["./kubectl", "apply"], capture_output=True, text=True, cwd=Path(__file__).parent)
    assert "configured" in done.stdout


def test_the_fake_is_a_script():
    assert Path(__file__).with_name("kubectl").read_text().startswith("#!")
