"""--watch names what a test's processes run, read and write, and changes nothing for them."""

import pytest
from harness import GATE, as_user, need

PRELUDE = "import subprocess, sys, time, uuid, pytest\ndef run(*argv): return subprocess.check_output(argv, text=True)\n"
UUID = "import uuid; print(uuid.uuid4())"


def by_test(run, category):
    found = {}
    for finding in run.findings:
        if (finding["category"], finding["status"]) == (category, "violation"):
            found.setdefault(finding["owner"].partition("::test_")[2], set()).add(finding["target"])
    return found


@as_user
def test_clocks_and_randomness_are_named_with_their_test(project):
    project.write("now.go", 'package main\nimport "time"\nfunc main() { println(time.Now().Unix()) }\n')
    project.check(need("go"), "build", "now.go", env={"CGO_ENABLED": "0"})
    source = f"""{PRELUDE}
def test_go(): run("./now")
def test_date(): run("date")
def test_uuid(): run(sys.executable, "-c", "{UUID}")
def test_device(): run("sh", "-c", "head -c 1 /dev/urandom > /dev/null")
def test_cat(): run("cat", "now.go")
def test_interpreters(): run(sys.executable, "-c", "import random"), run("perl", "-e", "1")
def test_pytest_itself(): assert time.time() and uuid.uuid4()
"""
    run = project.pytest(source, "--watch", "rand,clock", env={"PYTEST_ADDOPTS": "-n 1"})
    run.assert_tests_passed()
    clocks = by_test(run, "clock")
    assert (run.status, clocks["go"], clocks["date"]) == (1, {"CLOCK_REALTIME"}, {"CLOCK_REALTIME"})
    assert by_test(run, "rand") == {"uuid": {"getrandom"}, "device": {"/dev/urandom"}}
    assert not [f for f in run.findings if f["owner"].endswith(("_cat", "_itself", "session"))]
    assert all(finding["syscall"] and finding["process"]["pid"] for finding in run.findings)


def test_every_read_through_the_vdso_is_counted_and_a_program_can_be_tolerated(project):
    run = project.python(
        "import time\nfor _ in range(5000): time.time()",
        "--watch",
        "clock",
        "--tolerate",
        "program:python*=clock",
    )
    (count,) = (finding["count"] for finding in run.findings if finding["target"] == "CLOCK_REALTIME")
    assert (run.status, 5000 <= count < 5010) == (0, True)


def test_a_program_from_outside_the_project_is_a_finding_unless_it_is_declared(project):
    project.write("tool", "#!/bin/sh\n", executable=True)
    source = f"""{PRELUDE}
def test_own(): run("./tool"), run(sys.executable, "-c", "")
def test_undeclared(): run("uname")
def test_required(): run("git", "--version")
@pytest.mark.gate_requires("tool:uname")
def test_marked(): run("uname")
"""
    project.write("test_it.py", source)
    run = project.shell("cat /dev/null; pytest", "--watch", "exec", "--require", "tool:git")
    assert by_test(run, "exec") == {"undeclared": {str(need("uname").resolve())}}
    assert ("exec", "test_it.py::test_own", str(project.root / "tool")) in run.named("note")
    assert (
        "never exercised"
        not in project.check(GATE, "audit", "--run", run.folder)
        .partition("test_it.py:2")[2]
        .partition("\n")[0]
    )


def test_refused_writes_tracked_files_and_hidden_paths_are_named(project):
    hidden = project.write(project.home / ".toolrc")
    project.write("tracked", "old")
    project.make_repository()
    script = f"touch {project.outside}/new; echo >> tracked; cat {hidden} ~/.missing; touch untracked /tmp/fine; true"
    run = project.pytest(f"import os\ndef test_it(): os.system({script!r})", "--watch", "fs")
    changes = {f["target"]: f["change"] for f in run.findings if f["status"] == "violation"}
    assert changes == {
        f"{project.outside}/new": "refused",
        f"{project.root}/tracked": "changed",
        str(hidden): "hidden",
    }


@as_user
def test_a_seed_gives_each_owner_a_stream_that_repeats_in_any_company(project):
    source = f"""{PRELUDE}
@pytest.mark.parametrize("name", "ab")
def test_it(name):
    draws = [run(sys.executable, "-c", code) for code in ["{UUID}"] * 2 + ["import random; print(random.random(), hash('x'))"]]
    open(name, "w").write("".join(draws) + run("sh", "-c", "od -N 16 -x < /dev/urandom | head -1"))
"""

    def draws(seed, options=None):
        run = project.pytest(
            source, "--watch", "rand", "--no-strict", "--seed", seed, env={"PYTEST_ADDOPTS": options}
        )
        assert (run.status, run.result["seed"], run.result["promise"]) == (0, int(seed), "watched-events")
        return (project.root / "b").read_text().splitlines()

    first = draws("1")
    assert len({*first, *(project.root / "a").read_text().splitlines()}) == 8
    assert draws("1", "-n 2") == draws("1", "-k [b]") == first
    assert set(draws("2")).isdisjoint(first)
    assert project.shell("true", "--seed", "1").result["promise"] == "plan"


def test_100000_watched_calls_under_a_timer_return_no_error(project):
    project.write(
        "calls.c",
        """
        #include <fcntl.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/epoll.h>
        #include <sys/random.h>
        #include <sys/time.h>
        #include <time.h>
        #include <unistd.h>
        static volatile int ticks;
        static void tick(int number) { ticks++; }
        int main(void) {
            int errors = 0; char bytes[16]; struct timespec now; struct epoll_event event;
            if (!fork()) { usleep(50000); return 0; }
            errors += epoll_wait(epoll_create(1), &event, 1, 200) != 0;  /* an ignored SIGCHLD comes meanwhile */
            sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, 0);
            setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, 0);
            for (int round = 0; round < 33334; round++) {
                errors += clock_gettime(CLOCK_REALTIME, &now) != 0;
                errors += getrandom(bytes, 16, 0) != 16;
                errors += close(open("/dev/null", O_RDONLY)) != 0;
            }
            printf("%d %d", errors, ticks > 0);
        }
        """,
    )
    project.check(need("cc"), "-static", "-o", "calls", "calls.c")
    run = project.gate("run", "--watch", "all", "--no-strict", "--", "./calls")
    assert (run.stdout, run.status) == ("0 1", 0)
    assert {f["category"]: f["count"] for f in run.findings if f["status"] == "violation"} == {
        "clock": 33334,
        "rand": 33334,
    }


def test_job_control_and_signals_work_as_without_the_tracer(project):
    source = """
        import os, signal, subprocess, time

        def test_stop_continue_and_die():
            child = subprocess.Popen(["sh", "-c", "kill -STOP $$; touch went-on; kill -USR1 $$"])
            assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])
            time.sleep(0.1)
            assert not os.path.exists("went-on")
            child.send_signal(signal.SIGCONT)
            assert child.wait() == -signal.SIGUSR1
    """
    assert project.pytest(source, "--watch", "all", "--no-strict").status == 0


@as_user
@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--watch", "rand"], 1)])
def test_a_test_that_uses_ptrace_is_told_why_it_fails(project, flags, status):
    code = "import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"
    run = project.pytest(f"{PRELUDE}def test_it(): run(sys.executable, '-c', {code!r})", *flags)
    assert (run.status, "uses ptrace, but gate is tracing it" in run.stderr) == (status, bool(flags))


@as_user
def test_a_gate_that_cannot_trace_refuses_by_name(project):
    run = project.shell("gate run --watch exec -- touch ran; echo $?", "--watch", "exec")
    assert (run.stdout, "cannot be traced" in run.stderr, (project.root / "ran").exists()) == (
        "125\n",
        True,
        False,
    )
    run = project.run("setarch", "linux32", GATE, "run", "--watch", "exec", "--", "true")
    assert (run.status, "x86-64 or AArch64" in run.stderr) == (125, True)


@as_user
def test_a_thread_that_execs_is_followed(project):
    run = project.python(
        "import os, threading; threading.Thread(target=os.execvp, args=('date', ['date'])).start(); threading.Event().wait()",
        *("--watch", "clock"),
    )
    assert [finding["process"]["argv"] for finding in run.findings][-1] == ["date"]


@as_user
def test_a_process_whose_first_thread_has_ended_is_still_watched(project):
    project.write(
        "late.c",
        """
        #include <pthread.h>
        #include <time.h>
        static pthread_t first;
        static void *late(void *unused) { pthread_join(first, 0); time(0); return 0; }
        int main(void) { pthread_t other; first = pthread_self(); pthread_create(&other, 0, late, 0); pthread_exit(0); }
        """,
    )
    project.check(need("cc"), "-pthread", "-o", "late", "late.c")
    run = project.gate("run", "--watch", "clock", "--", "./late")
    assert [(f["category"], f["process"]["argv"]) for f in run.findings] == [("clock", ["./late"])]
    assert run.result["command_exit_code"] == 0


@as_user
def test_gates_own_helpers_are_no_findings(project):
    source = """
        def test_it(gate_fake, gate_spawn):
            gate_fake("gh", "answer")
            assert gate_spawn.run(["gh"]).stdout == "answer"
    """
    run = project.pytest(source, "--watch", "all")
    assert (run.status, run.named()) == (0, set())
