"""Have the gate on PATH write every kind of file that it stores: `python record.py WORK OUT`.

Run it for a release, in mount and network namespaces of your own, with that release and its Python under a
path that may be published, such as /srv. It needs Git, Go, pytest and the Antithesis SDK. Copy the release's
.pre-commit-hooks.yaml to OUT/interface/pre-commit-hooks.yaml afterwards.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

HERE = Path(__file__).parent
WORK, OUT = map(Path, sys.argv[1:])

MIXED = """
    import os, socket, subprocess, time
    from pathlib import Path
    import pytest

    def test_passes(): assert True
    def test_fails(): assert 1 == 2
    def test_skips(): pytest.skip("no kubectl")
    def test_hangs(): time.sleep(60)
    def test_crashes(): os._exit(1)
    def test_strays(): subprocess.Popen(["sleep", "60"], start_new_session=True)
    def test_dials(): assert socket.socket().connect_ex(("203.0.113.9", 443))
    def test_writes_outside(): Path("/etc/probe").write_text("")
    def test_edits(): Path("state").write_text("edited")

    def test_flakes():
        is_second_try = Path("tried").exists()
        Path("tried").touch()
        assert is_second_try

    @pytest.mark.xfail(run=False, reason="it would crash")
    def test_is_not_run(): pass

    @pytest.mark.gate_egress("api.example.test:443")
    def test_needs_egress(): pass

    @pytest.mark.gate_requires("tool:absent")
    def test_needs_a_tool(): pass
"""
FAULTS = """
    import subprocess
    from antithesis.assertions import always, reachable, sometimes

    def never_called(): reachable("the rollback runs", {})

    def test_survives(gate_fake):
        gate_fake("gh", "OPEN", faults=["exit"], rate=0.5)
        gate_fake("unused", "", faults=["exit"])
        statuses = [subprocess.run(["gh"]).returncode for _ in range(3)]
        sometimes(False, "a retry is needed", {})
        always(not any(statuses), "gh answers", {"statuses": statuses})
"""
WATCHED = "import subprocess\ndef test_spawns(): subprocess.run(['true'], check=True)\n"
FLOOD = """
import socket, time
sender, end = socket.socket(type=socket.SOCK_DGRAM), time.monotonic() + 1
while time.monotonic() < end:
    try: sender.sendto(b"x", ("203.0.113.9", 9))
    except OSError: pass
"""
SDK_LINE = json.dumps({"antithesis_sdk": {"language": {"name": "Python"}}})
TORN = f"""out=$ANTITHESIS_SDK_LOCAL_OUTPUT; echo '{SDK_LINE}' >>$out; sleep 1; echo '{{"torn' >$out"""
SETTINGS = """\
command = ["true"]
setup = ["echo ready", ["true"]]
allow-egress = ["test_pull=api.example.test:443", { selector = "fixture:db", dest = "localhost:5432", reason = "real" }]
blackhole = [{ test = "test_waits", destination = "203.0.113.9:80" }]
tolerate = ["test_sign=dns", { selector = "test_gpg", categories = ["stray", "dns"], reason = "it lingers" }]
strict = false
timeout = "10m"
test-timeout = 90
slow-after = "1500ms"
kill-strays = "test"
unconfirmed = "warn"
retries = 2
require = ["tool:sh", "path:gate.toml"]
junit-from = "reports/*.xml"
properties = false
pass-env = ["APP_*"]
clean-env = true
env = { MODE = "test", WORKERS = 2, VERBOSE = true }
expose = ["data"]
writable = ["build"]
watch = ["exec"]
seed = 7
isolation = "namespaces"
results = "out"
shard = "1/1"
keep-runs = 5
machine-class = "bench"
"""
PROVED = {
    ".gitignore": "broken\n__pycache__/\n",
    "gate.toml": 'command = ["sh", "check.sh"]\nsetup = ["true"]\njunit-from = "/tmp/junit.xml"\n',
    "requirements.txt": "one\n",
    "check.sh": """\
echo judged it
[ ! -e broken ] || failure='<failure message="broken"/>'
echo "<testsuite><testcase classname='it' name='works'>$failure</testcase></testsuite>" >/tmp/junit.xml
[ -z "$failure" ]
""",
}
ENDINGS = [
    ["run", "--", "true"],
    ["run", "--", "false"],
    ["run", "--retries", "many", "--", "true"],
    ["run", "--isolation", "none", "--", "true"],
    ["run", "--timeout", "0.1s", "--", "sleep", "60"],
    ["run", "--require", "tool:absent", "--", "true"],
    ["run", "--", "/etc/passwd"],
    ["run", "--", "no-such-program"],
]


def run(*argv, cwd=WORK, check=False, **env) -> subprocess.CompletedProcess:
    return subprocess.run(
        argv, cwd=cwd, env=os.environ | env, check=check, input="", text=True, stdout=subprocess.PIPE
    )


def output(*argv, **options) -> str:
    return run(*argv, check=True, **options).stdout


def begin(files: dict[str, str]) -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir()
    write(files)
    output("git", "init", "-q", "-b", "main")
    commit()


def write(files: dict[str, str]) -> None:
    for name, text in files.items():
        (WORK / name).parent.mkdir(exist_ok=True)
        (WORK / name).write_text(textwrap.dedent(text))


def commit() -> None:
    output("git", "add", "-A")
    output("git", "commit", "-q", "--allow-empty", "-m", "Change")


def store(name: str, data) -> None:
    (OUT / name).parent.mkdir(parents=True, exist_ok=True)
    (OUT / name).write_text(data if isinstance(data, str) else json.dumps(data, indent=1) + "\n")


def keep(name: str, files=("events.jsonl", "result.json")) -> None:
    for file in files:
        store(f"runs/{name}/{file}", (WORK / ".gate/latest" / file).read_text())


def play(name: str | None, *arguments, **env) -> None:
    run("gate", *arguments, **env)
    if name:
        keep(name)


def record_runs_and_register() -> None:
    begin({".gitignore": "__pycache__/\ntried\n", "test_it.py": MIXED, "state": ""})
    write({"test_faults.py": FAULTS, "test_watched.py": WATCHED})
    write({"test_machine.py": "import os\ndef test_it(): assert os.path.exists('tried')\n"})
    write({"go.mod": "module example.test/it\n"})
    write({"it_test.go": 'package it\nimport "testing"\nfunc TestIt(t *testing.T) {}\n'})
    commit()
    play(None, "run", "--", "pytest", "test_machine.py", GATE_MACHINE_CLASS="server")
    write({"tried": ""})
    play(None, "run", "--", "pytest", "test_machine.py")
    (WORK / "tried").unlink()
    commit()

    play("mixed", "run", "--retries", "1", "--test-timeout", "2s", "--", "pytest", "test_it.py")
    play("watched", "run", "--watch", "exec", "--", "pytest", "test_watched.py")
    play("seedless", "run", "--", "pytest", "test_faults.py")
    play("explored", "explore", "--seeds", "4", "--", "pytest", "test_faults.py")
    play("flood", "run", "--", "python", "-c", FLOOD)
    play("refused", "run", "--require", "tool:absent", "--", "true")
    play("out-of-time", "run", "--timeout", "0.5s", "--", "sleep", "60")
    play("unjailed", "run", "--isolation", "none", "--", "true")
    play("no-plugin", "run", "--", "env", "-i", shutil.which("pytest"), "test_watched.py")
    (WORK / ".venv/lib/python3/site-packages/antithesis/catalog").mkdir(parents=True)  # with no scanner
    run(shutil.which("gate"), "run", "--", "sh", "-c", TORN, PATH=os.defpath)
    keep("torn-properties")
    shutil.rmtree(WORK / ".venv")
    play(None, "run", "--", "pytest", "-k", "typo", "test_watched.py")
    play(None, "run", "--junit-from", "absent.xml", "--", "true")
    play(None, "run", "--", "sh", "-c", "go test ./... && go test ./...")
    run("timeout", "2", "gate", "run", "--", "sleep", "60")
    keep("interrupted")

    play(None, "run", "--shard", "1/3", "--results", "one", "--", "pytest", "test_watched.py")
    play(None, "run", "--shard", "2/3", "--results", "two", "--", "sh", "-c", "exit 7")
    play("merged", "merge", "one", "two")
    output("gate", "register", "update")

    play(None, "run", "--", "pytest", "test_it.py::test_fails")
    decide = ("gate", "register")
    until = ("--recheck", "2999-01-01")
    output(*decide, "accept", "test_skips", "--note", "covered elsewhere", "--machine", "laptop", *until)
    output(*decide, "accept", "test_needs_a_tool", "--not-applicable", "--note", "never here")
    output(*decide, "quarantine", "test_it.py::test_fails", "--note", "being mended", *until)
    output(*decide, "resolve", "test_crashes", "--note", "mended")
    output(*decide, "recheck", "test_flakes", "--runs", "2", "--", "pytest", "test_it.py")
    play("disposed", "run", "--", "pytest", "test_it.py", "-k", "test_fails or test_skips or a_tool")
    store("register/flake_register.yaml", (WORK / "flake_register.yaml").read_text())
    store("register/entries.json", output(*decide, "list", "--json"))


def record_repository() -> None:
    begin(PROVED)
    output("gate", "setup")
    output("gate", "run")
    latest = WORK / ".gate/latest"
    files = sorted(os.listdir(latest))
    keep("proved", files)
    store("runs/proved/times.json", {name: (latest / name).stat().st_mtime_ns for name in files})
    output("gate", "attest", "review", "--note", "read in full")
    output("gate", "attest", "ci", "latest")
    output("gate", "attest", "train", "--unavailable", "no queue")
    state = [*WORK.glob(".git/gate/*/*"), WORK / ".gate/setup.json", *WORK.glob(".gate/history/*/*")]
    store("repository/committed.json", PROVED)
    store("repository/state.json", {str(file.relative_to(WORK)): file.read_text() for file in sorted(state)})
    store("repository/status.json", output("gate", "status", "--json"))
    head = output("git", "rev-parse", "HEAD").strip()
    pushed = f"echo main {head} refs/heads/main {'0' * 40} | gate hook pre-push 2>&1"
    assert "already proved" in output("sh", "-c", pushed)

    output("gate", "hook", "install")
    store("hooks/top", (WORK / ".git/hooks/pre-push").read_text())
    write({"a part/gate.toml": ""})
    output("gate", "hook", "install", cwd=WORK / "a part")
    store("hooks/folder", (WORK / ".git/hooks/pre-push").read_text())


def record_settings() -> None:
    begin({"gate.toml": SETTINGS})
    output("gate", "run", GATE_MACHINE_CLASS="")
    store("settings/gate.toml", SETTINGS)
    store("settings/settings.json", json.loads((WORK / "out/result.json").read_text())["settings"])


def record_interface() -> None:
    begin({})
    described = json.loads(output("python", HERE / "interface.py"))
    output("gate", "run", "--", "true")
    described["settings"] = json.loads(output("gate", "report", "--format", "json"))["settings"]
    described["endings"] = [[words, run("gate", *words).returncode] for words in ENDINGS]
    described["markers"] = re.findall(
        r"^@pytest\.mark\.(gate\w+\(.*?\))", output("pytest", "--markers"), re.M
    )
    described["fixtures"] = re.findall(r"^(gate\w+) ", output("pytest", "--fixtures"), re.M)
    points = "{e.group: {e.name: e.value} for e in m.distribution('hermetic-gate').entry_points}"
    script = f"import json, importlib.metadata as m; print(json.dumps({points}))"
    described["entry points"] = json.loads(output("python", "-c", script))
    store("interface/interface.json", described)


if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("The runs dial out, so record them in a network namespace that has only a loopback.")
os.environ["GATE_MACHINE_CLASS"] = "laptop"
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "Tester", f"GIT_{role}_EMAIL": "tester@example.test"}
record_runs_and_register()
record_repository()
record_settings()
record_interface()
