"""gate_fake, and the signals and fronts of gate_faults."""

from harness import as_user
from harness.environments import make_environment
from harness.lab import IPV4
from harness.servers import GREETING

FAKES = """
    import subprocess
    import pytest

    def sh(script, **options):
        return subprocess.run(["sh", "-c", script], capture_output=True, text=True, **options)

    def test_rules(gate_fake):
        gh = gate_fake("gh", {"pr view *": ["first", "later"], "pr merge": ("no", 3)})
        assert sh("sh -c 'gh pr view 7 --json; gh pr view 8; gh pr view 9'").stdout == "firstlaterlater"
        assert sh("gh pr merge 7").returncode == 3
        assert [call.args for call in gh.calls][::3] == [["pr", "view", "7", "--json"], ["pr", "merge", "7"]]

    def test_function(gate_fake):
        gate_fake("git", lambda arguments, stdin: (stdin.upper() + arguments[0], 4))
        done = sh("git 'a b'", input="x" * 200_000)
        assert (done.stdout, done.returncode) == ("X" * 200_000 + "a b", 4)

    def test_the_fake_is_gone(): assert sh("git --version").stdout.startswith("git version")

    def test_unexpected(gate_fake):
        gate_fake("gh", {"pr view": ""})
        sh("gh repo delete 'my repo' || true")

    def test_raising(gate_fake):
        gate_fake("gh", lambda arguments, stdin: 1 / 0)
        sh("gh api", check=True)

    def test_bad_fault(gate_fake):
        with pytest.raises(ValueError, match="'hnag' is not one of the faults exit, slow"):
            gate_fake("gh", "", faults=["hnag"])
"""


@as_user
def test_a_fake_answers_and_an_unexpected_call_fails_the_test_where_gate_is_not_installed(project):
    run = project.pytest(FAKES, env=make_environment(project, project.outside / "env", "pytest"))
    failed = {
        name.partition("::")[2]: outcome for name, outcome in run.outcomes.items() if outcome != "passed"
    }
    assert failed == {"test_unexpected": "failed", "test_raising": "failed"}
    assert "unexpected call of a fake: gh repo delete 'my repo'" in run.test("test_unexpected")["message"]
    assert "ZeroDivisionError" in run.test("test_raising")["message"]
    assert not run.named()


@as_user
def test_fakes_work_in_plain_pytest(project):
    project.write("test_it.py", FAKES)
    assert "2 failed, 4 passed" in project.run("pytest", "-W", "error").stdout


@as_user
def test_each_misbehaviour_happens_and_leaves_no_stray(project):
    run = project.pytest(
        """
        import select, subprocess
        import pytest

        @pytest.fixture
        def start(gate_fake):
            children = []
            def start(fault):
                gate_fake("gh", "12345678", faults=[fault], rate=1, slow=600)
                children.append(subprocess.Popen(["gh"], stdout=subprocess.PIPE))
                return children[-1]
            yield start
            for child in children:
                child.kill()
                child.wait()

        def is_silent(child): return not select.select([child.stdout], [], [], 0.3)[0]

        def test_exit(start):
            child = start("exit")
            assert (child.stdout.read(), child.wait()) == (b"", 1)
        def test_truncate(start): assert start("truncate").stdout.read() == b"1234"
        @pytest.mark.parametrize("fault", ["slow", "hang"])
        def test_waiting(gate_fake, fault):
            gh = gate_fake("gh", "12345678", faults=[fault], rate=1, slow=600)
            child = subprocess.Popen(["gh"], stdout=subprocess.PIPE)
            while not gh.calls: select.select([], [], [], 0.01)
            assert is_silent(child) and child.poll() is None
            child.kill(), child.wait()
        def test_slow_answers_in_the_end(gate_fake):
            gate_fake("gh", "late", faults=["slow"], rate=1, slow=0.01)
            assert subprocess.check_output(["gh"]) == b"late"
        def test_orphan(start):
            child = start("orphan")
            assert (child.wait(), child.stdout.read(8)) == (0, b"12345678")
            assert is_silent(child)  # no end of file
        """,
        *("--seed", "1", "--kill-strays", "test"),
    )
    run.assert_tests_passed()
    assert run.status == 0
    assert {fault["label"] for fault in run.result["faults"]} == {
        "exit",
        "truncate",
        "slow",
        "hang",
        "orphan",
    }


@as_user
def test_a_front_meets_connections_to_a_granted_server_with_faults(project, lab):
    server = lab.serve(IPV4, 8080)
    run = project.pytest(
        f"""
        import urllib.error, urllib.request
        import pytest

        def fetch(faults, fault, rate=1, timeout=30, **options):
            front = faults.front("http://{IPV4}:8080", [fault], rate=rate, **options)
            return urllib.request.urlopen(front.url, timeout=timeout).read().decode()

        def test_delay(gate_faults): assert fetch(gate_faults, "delay", delay=0.01) == "{GREETING}"
        def test_5xx(gate_faults):
            with pytest.raises(urllib.error.HTTPError, match="503"): fetch(gate_faults, "5xx")
        @pytest.mark.parametrize("fault", ["refuse", "reset"])
        def test_broken(gate_faults, fault):
            with pytest.raises(OSError, match="reset|Broken pipe"): fetch(gate_faults, fault)
        """,
        *("--seed", "1", "--allow-egress", f"test_it.py={IPV4}:8080"),
    )
    run.assert_tests_passed()
    assert run.status == 0
    assert server.connections == 2  # a reset comes after the server has acted; a refusal and a 5xx before


@as_user
def test_a_signal_strikes_its_child_and_one_that_misses_is_unconfirmed(project):
    run = project.pytest(
        """
        import pytest

        @pytest.mark.parametrize("fault, status", [("crash", -9), ("cancel", -15)])
        def test_struck(gate_faults, gate_spawn, fault, status):
            child = gate_spawn(["sh", "-c", "echo ready; exec sleep 600"])
            gate_faults.signal(child, [fault], after=["ready"] if fault == "crash" else [], within=0.05, rate=1)
            assert child.wait().returncode == status

        def test_missed(gate_faults, gate_spawn):
            child = gate_spawn(["true"])
            gate_faults.signal(child, ["crash"], after=["never said"], rate=1, name="late")
            assert child.wait().returncode == 0
        """,
        *("--seed", "1"),
    )
    run.assert_tests_passed()
    assert [(gap["id"], gap["cause"]) for gap in run.result["unconfirmed"]] == [
        ("fault:late:crash", "never-fired")
    ]
    assert run.status == 3


@as_user
def test_without_a_seed_nothing_fires_and_only_a_fault_that_had_no_chance_is_unconfirmed(project):
    run = project.pytest(
        """
        import subprocess
        def test_it(gate_fake, gate_faults):
            gate_fake("used", "ok", faults=["exit"], rate=1)
            gate_fake("unused", "ok", faults=["exit"], rate=1)
            assert subprocess.check_output(["used"]) == b"ok"
            assert gate_faults.choose("path", ["happy", "sad"], rate=1) == "happy"
        """
    )
    run.assert_tests_passed()
    assert [gap["id"] for gap in run.result["unconfirmed"]] == ["fault:unused:exit"]


@as_user
def test_a_schedule_is_the_same_under_xdist_and_for_a_test_alone(project):
    project.write(
        "test_it.py",
        """
        import pytest
        from hermetic_gate.testing import faults_for

        @pytest.fixture(scope="session")
        def shared(request):
            faults = faults_for(request)
            return [faults.choose("wide", range(100)) for _ in range(3)]

        @pytest.mark.parametrize("n", range(4))
        def test_it(n, shared, gate_faults):
            assert len({gate_faults.choose("x", range(100)) for _ in range(8)}) > 1
        """,
    )

    def schedule(seed, *arguments):
        run = project.gate("run", "--seed", seed, "--", "pytest", *arguments)
        assert run.status == 0
        found = {}
        for fault in sorted(run.result["faults"], key=lambda fault: fault["number"]):
            found.setdefault(fault["owner"], []).append(fault["choice"])
        return found

    serial, one = schedule("7"), "test_it.py::test_it[2]"
    assert len(set(map(tuple, serial.values()))) == 5
    assert schedule("7", "-n", "2") == serial
    assert schedule("7", one) == {owner: serial[owner] for owner in (one, "fixture:shared")}
    assert schedule("8", one)[one] != serial[one]
