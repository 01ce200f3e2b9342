"""A healthy suite that shows what a test sees under gate. Run it with `gate run -- pytest`.

Without gate, the first two tests would meet your own home and your own Git configuration.
"""

import os
import pwd
import socket
import subprocess
from pathlib import Path


def git(*arguments, cwd):
    return subprocess.run(["git", *arguments], cwd=cwd, check=True, capture_output=True, text=True).stdout


def test_home_is_a_scratch_folder():
    assert not (Path.home() / ".ssh").exists()
    assert (Path.home() / ".gitconfig").read_text() == ""
    assert pwd.getpwuid(os.getuid()).pw_dir == str(Path.home())


def test_git_commits_without_your_identity_key_or_hooks(tmp_path):
    git("init", cwd=tmp_path)
    git("commit", "--allow-empty", "--message=Hello", cwd=tmp_path)
    subject, signature = git("log", "--format=%s%n%G?", cwd=tmp_path).split()
    assert (subject, signature) == ("Hello", "N")


def test_loopback_works():
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = socket.create_connection(("localhost", server.getsockname()[1]))
        peer, _ = server.accept()
    with client, peer:
        client.sendall(b"hello")
        assert peer.recv(5) == b"hello"
