"""A grant lets its owners, and no one else, reach one destination. Every destination is a mock in the lab."""

import pytest
from harness import as_user, need, wait_until
from harness.lab import IPV4, IPV6
from harness.servers import GREETING
from harness.services import Echo, HangsUp, Recorder, git_daemon, serve_dns, tls_greeter

GRANTED = "test_it.py::test_granted"
# A destination, where its server is, and the host that a test dials.
FORMS = [
    ("mock.test:8080", IPV4, "mock.test"),
    ("*.mock.test:8080", IPV6, "api.eu.mock.test"),
    ("http://mock.test:8080/", IPV4, "mock.test"),
    (f"{IPV4}:8080", IPV4, IPV4),
    (f"[{IPV6}]:8080", IPV6, IPV6),
    ("localhost:8080", "127.0.0.1", "localhost"),
    ("localhost:8080", "::1", "::1"),
]


def allow(destination, selector="test_granted"):
    return ["--allow-egress", f"{selector}={destination}"]


@pytest.mark.parametrize(("destination", "address", "host"), FORMS)
def test_only_the_granted_test_reaches_only_the_granted_port(project, lab, destination, address, host):
    server, other = lab.serve(address, 8080), lab.serve(address, 8081)
    serve_dns(lab, {host: [address]})
    url = f"http://{f'[{host}]' if ':' in host else host}:8080/"
    run = project.pytest(
        f"""
        import dial
        def test_granted():
            assert dial.fetch("{url}") == "{GREETING}"
            assert dial.probe("{host}", 8081) == "ECONNREFUSED"
        def test_granted_not(): assert dial.probe("{host}", 8080) in ("unknown", "ECONNREFUSED")
        """,
        *allow(destination),
    )
    run.assert_tests_passed()
    assert (server.connections, other.connections) == (1, 0)
    (use,) = (finding for finding in run.findings if finding["status"] == "granted")
    assert (use["owner"], use["connections"], use["bytes_sent"]) == (GRANTED, 1, len(server.received))
    assert use["bytes_received"] > len(GREETING)
    assert len(run.named()) == (0 if "localhost" in destination else 2)


@as_user
def test_an_ungranted_name_never_reaches_the_hosts_resolver(project, lab):
    lab.serve(IPV4, 80)
    asked = serve_dns(lab, {"api.mock.test": [IPV4], "mock.test": [IPV4]})
    run = project.shell("curl -s api.mock.test; curl -s mock.test; true", *allow("*.mock.test", "session"))
    assert (run.stdout, set(asked)) == (GREETING, {"api.mock.test"})
    assert run.named() == {("dns", "session", "mock.test")}


@as_user
def test_clients_that_know_no_proxy_get_through_and_see_the_real_certificate(project, lab):
    lab.serve(IPV4, 443, name="mock.test", handler=tls_greeter("mock.test", project.root / "ca.pem"))
    lab.serve(IPV4, 9418, handler=git_daemon(project.outside))
    ssh = lab.serve(IPV4, 22, handler=HangsUp)
    (project.outside / "repo").mkdir()
    project.make_repository(project.outside / "repo")
    need("ssh"), need("node")
    run = project.shell(
        """
        env | grep -i proxy
        curl -s --cacert ca.pem https://mock.test/; echo
        NODE_EXTRA_CA_CERTS=ca.pem node -e 'fetch("https://mock.test/").then(r => r.text()).then(console.log)'
        git clone --quiet git://mock.test/repo /tmp/clone && git -C /tmp/clone log --format=%s
        ssh -o BatchMode=yes -o StrictHostKeyChecking=yes mock.test; true
        """,
        *allow("mock.test", "*"),
        *allow("git://mock.test", "program:git"),
        *allow("ssh://mock.test", "program:ssh"),
    )
    assert (run.status, run.stdout.splitlines()) == (0, [GREETING, GREETING, "Start"])
    assert ssh.received.startswith(b"SSH-2.0")


@as_user
def test_a_name_that_moves_in_mid_run_is_followed(project, lab):
    first, second = lab.serve(IPV4, 80), lab.serve("203.0.113.11", 80)
    serve_dns(lab, zone := {"mock.test": [IPV4]})
    project.write(
        "client.py",
        """
        import os, socket, time, dial
        address = socket.gethostbyname("mock.test")
        print(dial.fetch(f"http://{address}/"), flush=True)
        while not os.path.exists("moved"): time.sleep(0.01)
        dial.fetch(f"http://{address}/")
        """,
    )
    process = project.start_gate("run", *allow("mock.test", "*"), "--", "python", "client.py")
    process.wait_for(GREETING)
    zone["mock.test"] = ["203.0.113.11"]
    project.write("moved")
    assert (process.wait().status, first.connections, second.connections) == (0, 1, 1)


def test_a_granted_destination_that_is_down_fails_as_outside_and_is_named(project, lab):
    lab.bound_socket(IPV4, 81)
    serve_dns(lab, {"down.test": [IPV4]})
    run = project.pytest(
        """
        import dial
        def test_granted():
            assert dial.probe("down.test", 81) == "ECONNREFUSED"
            assert dial.probe("gone.test", 81) == "unknown"
            assert dial.probe("198.51.100.1", 81) == "EHOSTUNREACH"
            assert dial.probe("localhost", 81) == "ECONNREFUSED"
        """,
        *(flag for place in ("*.test", "198.51.100.1", "localhost") for flag in allow(f"{place}:81")),
    )
    assert run.status == 0
    down = {finding["target"] for finding in run.findings if finding["unavailable"]}
    assert down == {"down.test:81", "gone.test", "198.51.100.1:81", "localhost:81"}
    assert "down.test:81, which is granted but unavailable" in project.gate("report", "--all").stdout


def test_another_worker_that_dials_the_same_destination_at_the_same_time_is_refused(project, lab):
    server = lab.serve(IPV4, 80)
    project.write(
        "test_it.py",
        f"""
        import os, pathlib, time, dial, pytest

        @pytest.mark.parametrize("name, expected", [("a", "open"), ("b", "ECONNREFUSED")], ids="ab")
        def test_it(name, expected):
            pathlib.Path(name).touch()
            while not (os.path.exists("a") and os.path.exists("b")): time.sleep(0.001)
            assert {{dial.probe("{IPV4}", 80) for _ in range(200)}} == {{expected}}
        """,
    )
    run = project.gate("run", *allow(IPV4, "test_it[a]"), "--", "pytest", "-n", "2")
    run.assert_tests_passed()
    wait_until(lambda: server.connections == 200, "the server has seen the granted connections")
    assert run.named() == {("network", "test_it.py::test_it[b]", f"{IPV4}:80")}


@as_user
def test_a_connection_closes_with_its_owner_after_its_last_bytes_went_out(project, lab):
    server = lab.serve(IPV4, 80, handler=Recorder)
    run = project.pytest(
        f"""
        import contextlib, socket, pytest
        kept = []

        @pytest.fixture(scope="module")
        def pool():
            with socket.create_connection(("{IPV4}", 80)) as connection:
                yield connection

        def test_granted(pool):
            kept.append(socket.create_connection(("{IPV4}", 80)))
            kept[0].sendall(b"a" * 100_000)

        def test_later(pool):
            with contextlib.suppress(ConnectionError):
                kept[0].sendall(b"b")
                assert kept[0].recv(1) == b""
            pool.sendall(b"c")
        """,
        *allow(IPV4),
        *allow(IPV4, "fixture:pool"),
    )
    assert run.status == 0
    wait_until(lambda: len(server.received) > 100_000, "everything has arrived")
    assert sorted(server.received) == sorted(b"a" * 100_000 + b"c")


@as_user
def test_much_data_and_a_half_close_pass_unchanged(project, lab):
    lab.serve(IPV4, 7, handler=Echo)
    run = project.python(
        f"""
        import os, socket, threading
        data, connection = os.urandom(50_000_000), socket.create_connection(("{IPV4}", 7))
        threading.Thread(target=lambda: (connection.sendall(data), connection.shutdown(socket.SHUT_WR))).start()
        assert connection.makefile("rb").read() == data
        """,
        *allow(f"{IPV4}:7", "session"),
    )
    assert run.status == 0
    assert [(f["bytes_sent"], f["bytes_received"]) for f in run.findings] == [(50_000_000, 50_000_000)]


def test_a_socket_of_the_host_is_reached_only_with_a_grant(project, lab):
    lab.tmpfs("/run")
    names = ["docker.sock", "nscd/socket", "systemd/resolve/io.systemd.Resolve", "dbus/system_bus_socket"]
    paths = [*(f"/run/{name}" for name in names), str(project.outside / "agent")]
    for path in paths[1:4]:
        lab.write(f"{path}.placeholder", "")
    servers = [lab.serve_unix(path) for path in paths]
    run = project.pytest(
        f"""
        import subprocess

        def reached():
            ask = lambda path: subprocess.run(["curl", "-s", "--unix-socket", path, "http://localhost/"]).returncode
            return [path for path in {paths} if ask(path) == 0]

        def test_granted(): assert reached() == ["/run/docker.sock"]
        def test_other(): assert reached() == []
        """,
        *allow("unix:/var/run/docker.sock"),
    )
    run.assert_tests_passed()
    assert [server.received.count(b"GET /") for server in servers] == [1, 0, 0, 0, 0]
    assert run.named() == {("network", "test_it.py::test_other", "unix:/var/run/docker.sock")}
    assert "containers run outside the jail" in run.stderr


@as_user
def test_a_failure_at_a_port_of_the_host_gets_the_grant_suggested(project, lab):
    lab.serve("127.0.0.1", 5432)
    run = project.pytest("""
        import dial
        def test_needs_it(): assert dial.probe("localhost", 5432) == "open"
        def test_expects_refusal(): assert dial.probe("localhost", 5432) == "ECONNREFUSED"
        def test_other_port(): assert dial.probe("localhost", 5433) == "open"
    """)
    assert run.findings == []
    assert [hint["owner"] for hint in run.result["hints"]] == ["test_it.py::test_needs_it"]
    assert "--allow-egress test_it.py::test_needs_it=localhost:5432" in run.stderr

    elsewhere = project.pytest(f"import dial\ndef test_it(): assert dial.probe('{IPV4}', 5432) == 'open'")
    assert (len(elsewhere.findings), elsewhere.result["hints"]) == (1, [])


def test_a_black_hole_gives_silence_and_no_finding(project):
    holes = [IPV4, "slow.test", "localhost"]
    run = project.pytest(
        f"""
        import dial
        def test_waits(): assert [dial.probe(host, 80, timeout=0.2) for host in {holes}] == ["silent"] * 3
        def test_other(): assert dial.probe("{IPV4}", 80) == "ECONNREFUSED"
        """,
        *(flag for hole in holes for flag in ("--blackhole", f"test_waits={hole}:80")),
    )
    run.assert_tests_passed()
    assert [finding["owner"] for finding in run.findings] == ["test_it.py::test_other"]


LIVE = """
    import dial, pytest
    def test_offline(): assert True

    @pytest.mark.gate_egress("mock.test:80")
    def test_granted(): assert dial.probe("mock.test", 80) == "open"
"""


@as_user
def test_a_live_test_runs_only_with_its_grant(project, lab):
    server = lab.serve(IPV4, 80, name="mock.test")
    run = project.pytest(LIVE)
    (gap,) = run.result["unconfirmed"]
    assert (run.status, gap["id"], gap["cause"], run.findings) == (3, GRANTED, "egress-not-granted", [])
    assert f"--allow-egress {GRANTED}=mock.test:80" in run.stderr

    project.write(
        "gate.toml", '[[allow-egress]]\nselector = "test_granted"\ndest = "mock.test"\nreason = "a contract"'
    )
    assert project.pytest(LIVE, "--no-egress").status == 3
    assert server.connections == 0
    run = project.pytest(LIVE)
    assert (run.status, run.findings[0]["reason"]) == (0, "a contract")


@as_user
def test_a_wrong_marker_is_an_error_of_its_test(project):
    run = project.pytest(LIVE.replace("mock.test:80", "mock.test:http"))
    assert run.outcomes == {"test_it.py::test_offline": "passed", GRANTED: "error"}
    assert "'http' is not a number" in run.stderr


@as_user
def test_grants_that_are_wide_ambiguous_unused_or_mistyped_are_reported(project):
    project.write("test_other.py", "def test_pull(): assert True")
    flags = [
        *allow("a.test", "test_pull"),
        *allow("b.test", "test_it.py::test_pul"),
        *allow("c.test", "test_it.py"),
    ]
    project.pytest("def test_pull(): assert True", *flags)
    _, top, rest = project.gate("report", "--all").stdout.split("\n\n", 2)
    assert top == "warning  the grant test_pull=a.test is wide: it is open to tests in 2 files"
    assert "test_pull=a.test picks tests in 2 files: test_it.py, test_other.py" in rest
    assert "b.test picks nothing in this run; the nearest match is test_it.py::test_pull" in rest
    assert "test_it.py=c.test was never used" in rest


@as_user
@pytest.mark.parametrize("grant", ["test_it", "test_it=*", "=a.test", "test_it=https://me:hunter2@a.test/x"])
def test_a_malformed_grant_is_refused_with_an_example(project, grant):
    run = project.shell("touch ran", "--allow-egress", grant)
    assert (run.status, (project.root / "ran").exists()) == (2, False)
    assert "For example: tests/test_sync.py::test_pull=api.example.com:443" in run.stderr
    assert "hunter2" not in run.stderr
