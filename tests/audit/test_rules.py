"""What is reported for a piece of code. None of it is run."""

import textwrap

import pytest

from hermetic_gate.audit.scanning import Scanner

IMPORTS = "import asyncio, datetime, os, pexpect, random, requests, socket, subprocess as sp, sys, threading, time, uuid\n"


def audit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    found = Scanner(folder, [folder]).audit()
    assert found.unread == []
    return found.sites


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("sp.run(['gh', 'pr'])", "subprocess A"),
        ("sp.run(['git', 'commit', '-m', 'fetch'])", "subprocess B"),
        ("sp.run(['git', '-C', x, 'fetch'])", "subprocess A"),
        ("sp.run(['git', 'clone', './here'])", "subprocess B"),
        ("sp.run([sys.executable, '-m', 'pip', 'install', x])", "subprocess A"),
        ("from os import system\nsystem(f'cd {x} && A=1 curl {y}')", "subprocess A"),
        ("os.system('echo \"a; curl b\"')", "subprocess B"),
        ("os.system('curl http://127.0.0.1:80/')", "subprocess B"),
        ("sp.run(['env', 'A=1', 'sh', '-c', 'docker ps'])", "subprocess A"),
        ("GIT = ['git']\ndef f():\n c = [*GIT]\n c.append('push')\n sp.run(c)", "subprocess A"),
        ("c = ['gh']\nc = ['ls']\nsp.run(c)", "subprocess B"),
        ("os.execvp('git', ['git', 'pull'])", "subprocess A"),
        ("asyncio.create_subprocess_exec('git', 'ls-remote')", "subprocess A"),
        ("pexpect.spawn(args=['x'], command='ssh')", "subprocess A"),
        ("sp.run(['ls'], capture_output=True)", "subprocess B, unbounded B"),
        ("sp.check_output(['ls'], timeout=1)", "subprocess B"),
        ("p = sp.Popen(['ls'], stdout=sp.PIPE)\np.communicate()", "subprocess B, unbounded B"),
        (
            "p = sp.Popen(['ls'], stdout=sp.PIPE)\np.communicate(timeout=1)\np.kill()\np.wait()",
            "subprocess B",
        ),
        ("socket.create_connection(('api.test', 80))", "socket A"),
        ("s = socket.socket()\ns.connect(('::1', 80))", "socket B, socket B"),
        ("requests.Session().get(url)", "socket A"),
        ("requests.get(f'http://localhost:{port}/')", "socket B"),
        ("time.time(); datetime.datetime.now()", "clock B, clock B"),
        ("time.monotonic(); time.gmtime(0)", ""),
        ("random.random()\nrandom.seed(1)\nrandom.random()", "random B"),
        ("random.Random(1).random(); random.Random()", "random B"),
        ("uuid.uuid4()", "uuid B"),
        ("threading.Thread(daemon=True); threading.Thread(daemon=False)", "daemon-thread B"),
        ("class T(threading.Thread):\n def go(self): self.daemon = True", "daemon-thread B"),
        ("# os.system('gh')\n'time.time()'", ""),
        ("def f(time, os): time.time(); os.system('gh')", ""),
        ("[uuid.uuid4() for uuid in things]", ""),
        ("def f(): f()\na = a.b\na()", ""),
    ],
)
def test_a_piece_of_code(tmp_path, code, expected):
    sites = audit(tmp_path, {"it.py": IMPORTS + code})
    assert ", ".join(f"{site.kind} {site.tier}" for site in sites) == expected


def test_helpers_are_followed_through_modules_methods_and_fixtures(tmp_path):
    files = {
        "pkg/__init__.py": "from .vcs import Repo, run_git",
        "pkg/shell.py": "import subprocess\ndef _run(argv): subprocess.run(argv)",
        "pkg/vcs.py": """\
            from . import shell
            def run_git(*words): shell._run(["git", *words])
            class Repo:
                def git(self, verb="status"): run_git(verb)
            """,
        "conftest.py": "import pkg, pytest\n@pytest.fixture\ndef repo(): return pkg.Repo()",
        "test_it.py": """\
            from pkg import run_git
            def test_it(repo):
                run_git("ls-remote")
                repo.git(verb="push")
                repo.git()
            """,
    }
    sites = [site for site in audit(tmp_path, files) if site.path == "test_it.py"]
    assert [(site.line, site.tier, site.detail) for site in sites] == [
        (3, "A", "runs git ls-remote"),
        (4, "A", "runs git push"),
        (5, "B", "runs git status"),
    ]
    assert {site.through for site in sites} == {"pkg/shell.py:2"}
