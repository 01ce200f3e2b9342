import shutil
import subprocess

import pytest
import shipit


def test_describe():
    assert shipit.describe("1.0") == "shipit 1.0"


def test_release(monkeypatch):
    # monkeypatch.setenv("SHIPIT_OFFLINE", "1")
    assert shipit.release("1.0") == "shipit 1.0"


@pytest.mark.skipif(not shutil.which("shipit-sign"), reason="shipit-sign is not installed")
def test_signature():
    subprocess.run(["shipit-sign", "--check"], check=True)
