"""Blame stays right, and gate stays responsive, under load. All addresses are for documentation."""

import signal

import psutil
from harness import as_user
from harness.lab import IPV4

OWN_ADDRESSES = """
    import subprocess, dial, pytest

    @pytest.mark.parametrize("number", range(1, 201))
    def test_it(number):
        address = f"198.51.100.{number}"
        if number % 2:
            dial.probe(address, 80)
        else:
            subprocess.run(["env", "-i", "setsid", "--wait", "bash", "-c", f": > /dev/tcp/{address}/80"])
"""


def test_each_of_200_tests_on_four_workers_is_blamed_for_its_own_address(project, busy_cpus):
    project.write("test_it.py", OWN_ADDRESSES)
    run = project.gate("run", "--", "pytest", "-n", "4")
    expected = {("network", f"test_it.py::test_it[{n}]", f"198.51.100.{n}:80") for n in range(1, 201)}
    assert run.named() == expected
    assert not any(finding["inferred"] for finding in run.findings)
    assert len(run.stderr.splitlines()) <= 40


def test_2000_connects_at_once_are_all_refused_and_named(project):
    run = project.python(f"""
        import errno, resource, selectors, socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
        selector, sockets = selectors.DefaultSelector(), [socket.socket() for _ in range(2000)]
        for port, sock in enumerate(sockets, start=1):
            sock.setblocking(False)
            if sock.connect_ex(("{IPV4}", port)) != errno.ECONNREFUSED:
                selector.register(sock, selectors.EVENT_WRITE)
        while selector.get_map():
            for key, _ in selector.select():
                selector.unregister(key.fileobj)
                assert key.fileobj.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == errno.ECONNREFUSED
    """)
    assert run.result["command_exit_code"] == 0
    assert {f["target"] for f in run.findings if f["process"]} == {
        f"{IPV4}:{port}" for port in range(1, 2001)
    }


@as_user
def test_a_udp_flood_holds_up_no_deadline_and_fills_no_memory(project):
    project.write(
        "test_it.py",
        f"""
        import subprocess, sys, dial

        FLOOD = '''
        import itertools, socket
        sock = socket.socket(type=socket.SOCK_DGRAM)
        for count in itertools.count():
            sock.sendto(b"x" * 1000, (f"198.51.100.{{count % 250 + 1}}", count % 60000 + 100))
            if count == 200_000: open("flooded", "w")
        '''

        def test_floods():
            flood = subprocess.Popen([sys.executable, "-c", FLOOD])
            while not dial.subprocess.os.path.exists("flooded"):
                assert dial.probe("{IPV4}", 80) == "ECONNREFUSED"
            flood.wait()

        def test_after():
            open("after", "w")
            __import__("signal").pause()
        """,
    )
    process = project.start_gate("run", "--test-timeout", "5s", "--", "pytest")
    process.wait_for(project.root / "after")
    memory = psutil.Process(process.pid).memory_info().rss
    process.send_signal(signal.SIGTERM)
    run = process.wait()
    assert run.outcomes["test_it.py::test_floods"] == "timed-out"
    assert memory < 100 << 20
    assert len(run.findings) < 5010
    assert run.result["dropped_packets"] > 0
    assert "dropped" in run.stderr
