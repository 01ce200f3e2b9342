"""The two kinds of caller that gate must serve. Neither needs an account on the machine."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.programs.kernel import mapped_ranges

SPARE_ID = 4242

as_root = pytest.mark.parametrize("account", ["root"], indirect=True)
as_user = pytest.mark.parametrize("account", ["user"], indirect=True)


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int

    @classmethod
    def root(cls) -> "Account":
        if os.getuid() != 0:
            pytest.skip("only root can run gate as root")
        return cls("root", 0, 0)

    @classmethod
    def plain_user(cls) -> "Account":
        if os.getuid() != 0:
            return cls("tester", os.getuid(), os.getgid())
        if not any(SPARE_ID in ids for ids in mapped_ranges("uid_map")):
            pytest.skip("root is the only user in this user namespace")
        return cls("tester", SPARE_ID, SPARE_ID)

    def take(self, folder: Path) -> None:
        """Become the owner of everything that the test has written in the folder."""
        if self.uid == os.getuid():
            return
        os.chown(folder, self.uid, self.gid)
        for _, folders, files, parent in os.fwalk(folder):
            for name in folders + files:
                # A gate that is already running may remove its files at any time.
                with suppress(FileNotFoundError):
                    if os.lstat(name, dir_fd=parent).st_uid == os.getuid():
                        os.chown(name, self.uid, self.gid, dir_fd=parent, follow_symlinks=False)
