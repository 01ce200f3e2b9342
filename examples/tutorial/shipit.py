"""A toy release tool, for docs/tutorial.md."""

import contextlib
import os
import subprocess
import urllib.request
from pathlib import Path


def check_for_update():
    if not os.environ.get("SHIPIT_OFFLINE"):
        with contextlib.suppress(OSError):
            urllib.request.urlopen("https://updates.example.test/shipit", timeout=5)


def release(version):
    check_for_update()
    return describe(version)


def describe(version):
    return "" if os.environ.get("SHIPIT_QUIET") else f"shipit {version}"


def preview():
    script = Path(__file__).with_name("preview.sh")
    return subprocess.run(["sh", script], capture_output=True, text=True).stdout
