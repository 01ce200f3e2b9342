"""A process that outlives the command is named with its owner and killed. No other is."""

from harness import as_user

TEST = "test_it.py::test_it"


def test_a_child_that_hides_and_ignores_term_is_named_and_killed(project):
    project.write("hide", "#!/bin/sh\ntrap '' TERM\nexec sh -c 'sleep 600; :' $1", executable=True)
    run = project.pytest(f"""
        import os
        def test_it(): os.system("env -i setsid ./hide {project.marker} &")
        def test_innocent(): os.system("true")
    """)
    run.assert_tests_passed()
    assert run.status == 1
    assert run.named() == {
        ("stray", TEST, "sleep 600"),
        ("stray", TEST, f"sh -c 'sleep 600; :' {project.marker}"),
    }
    assert all(f["process"]["age"] >= 1 and f["process"]["process_group"] > 1 for f in run.findings)
    assert f"--tolerate '{TEST}=stray'" in run.stderr
    assert project.marked_processes() == []


@as_user
def test_a_stray_gets_term_first_and_may_be_tolerated(project):
    script = "(trap 'touch polite; exit' TERM; sleep 600 & wait) &"
    run = project.shell(script, "--tolerate", "session=stray")
    assert (run.status, (project.root / "polite").exists()) == (0, True)
    assert ("stray", "session", "sleep 600") in run.named("tolerated")


HEALTHY = """
    import multiprocessing, os, subprocess, pytest
    from multiprocessing import shared_memory

    @pytest.fixture(scope="session")
    def server():
        with subprocess.Popen(["sleep", "600"]) as process:
            yield process
            process.terminate()

    def test_starts_the_server(server): assert server.poll() is None

    @pytest.mark.parametrize("method", ["spawn", "forkserver", "fork"])
    def test_pool(method):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(abs, [-1]) == [1]
        shared_memory.SharedMemory(create=True, size=1).unlink()

    def test_zombie(): os.posix_spawnp("true", ["true"], {})
    def test_uses_the_server(server): assert server.poll() is None
    def test_helper_exits_just_after(): os.system("sleep 0.1 &")
"""


def test_servers_helpers_and_zombies_are_never_blamed(project, busy_cpus):
    for when in ("run", "test"):
        run = project.pytest(HEALTHY, "--kill-strays", when)
        assert (run.status, run.named()) == (0, set())


@as_user
def test_a_fixture_that_forgets_its_server_is_blamed(project):
    run = project.pytest(
        HEALTHY.partition("    @pytest.fixture")[0]
        + """
    @pytest.fixture(scope="module")
    def forgetful(): os.system("sleep 600 &")
    def test_it(forgetful): assert True
    """
    )
    assert run.named() == {("stray", "fixture:forgetful", "sleep 600")}


@as_user
def test_a_process_that_outlives_its_test_but_ends_by_itself_is_a_note(project):
    run = project.pytest("""
        import subprocess
        kept = []
        def test_it(): kept.append(subprocess.Popen(["sleep", "2"]))
        def test_later(): kept[0].wait()
    """)
    assert (run.status, run.named("note")) == (0, {("stray", TEST, "sleep 2")})


def test_strays_can_be_killed_before_the_next_test_needs_their_port(project):
    run = project.pytest(
        """
        import socket, subprocess

        def test_it():
            with socket.create_server(("127.0.0.1", 8000)) as server:
                subprocess.run(f"trap '' TERM; sleep 600 &", shell=True, pass_fds=[server.fileno()])

        def test_next(): socket.create_server(("127.0.0.1", 8000)).close()
        """,
        *("--kill-strays", "test"),
    )
    run.assert_tests_passed()
    assert run.named() == {("stray", TEST, "sleep 600")}


@as_user
def test_2000_tests_that_reap_their_children_give_no_finding(project, busy_cpus):
    project.write(
        "test_it.py",
        """
        import subprocess, pytest

        @pytest.mark.parametrize("number", range(2000))
        def test_it(number): subprocess.run("true & wait" if number % 2 else "true &", shell=True, check=True)
        """,
    )
    run = project.start_gate("run", "--", "pytest", "-q").wait(timeout=300)
    assert (run.status, len(run.outcomes), run.findings) == (0, 2000, [])


def test_1000_strays_take_a_few_lines(project):
    run = project.pytest("import os\ndef test_it(): os.system('for n in $(seq 1000); do sleep 9$n & done')")
    assert sum(finding["count"] for finding in run.findings if finding["owner"] == TEST) == 1000
    assert len(run.stderr.splitlines()) <= 10


def test_a_chain_that_keeps_forking_is_named_and_ended(project):
    chain = "import os, signal, time; signal.signal(15, 1); end = time.time() + 50\\nwhile time.time() < end and not os.fork(): os.setsid()\\nos._exit(0)"
    run = project.pytest(
        f"import subprocess, sys\ndef test_it(): subprocess.run([sys.executable, '-c', '{chain}', '{project.marker}'])"
    )
    assert {(category, owner) for category, owner, _ in run.named()} == {("stray", TEST)}
    assert len(run.stderr.splitlines()) <= 12
    assert project.marked_processes() == []


def test_the_next_test_waits_for_a_killed_stray_that_is_slow_to_die(project):
    """A process loses its command line, then frees its memory, and only then closes its files."""
    run = project.pytest(
        """
        import mmap, os, socket, time

        def test_it():
            done, say = os.pipe()
            with socket.create_server(("127.0.0.1", 8000)):
                if os.fork() == 0:
                    memory = mmap.mmap(-1, 600 << 20, flags=mmap.MAP_PRIVATE)
                    memory.madvise(mmap.MADV_NOHUGEPAGE)
                    memory[::4096] = bytes(len(memory) // 4096)
                    os.write(say, b".")
                    time.sleep(600)
            os.read(done, 1)

        def test_next(): socket.create_server(("127.0.0.1", 8000)).close()
        """,
        *("--kill-strays", "test"),
    )
    run.assert_tests_passed()
