"""Nothing leaves the jail. Every destination here is a mock in the lab."""

import os
import shutil
import socket

import pytest
from harness import need
from harness.lab import IPV4, IPV6

FETCH = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()"
CLIENTS = {"python": ["python", "-c", FETCH], "curl": ["curl", "--globoff"], "git": ["git", "ls-remote"]}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_server_that_is_reachable_without_gate_gets_no_byte(project, lab, client):
    need(client)
    servers = [lab.serve(IPV4, name="mock.test"), lab.serve(IPV6), lab.serve("127.0.0.1")]
    four, six, local = (server.port for server in servers)
    hosts = [f"{IPV4}:{four}", f"mock.test:{four}", f"[{IPV6}]:{six}", f"127.0.0.1:{local}"]
    script = f'for host in {" ".join(map(repr, hosts))}; do "$@" "http://$host/" >&2; echo $?; done'
    command = ["sh", "-c", script, "sh", *CLIENTS[client]]

    statuses = project.gate("run", "--", *command).stdout.split()
    assert len(statuses) == len(hosts)
    assert "0" not in statuses
    assert [(server.connections, server.received) for server in servers] == [(0, b"")] * 3

    project.run(*command)
    assert all(server.received.startswith(b"GET /") for server in servers)


@pytest.mark.parametrize("address", [IPV4, IPV6])
def test_a_connection_fails_at_once_even_for_a_detached_grandchild(project, lab, address):
    server = lab.serve(address)
    project.write(
        "dial.py",
        f"""
        import socket
        try:
            socket.create_connection(("{address}", {server.port}), timeout=0.9)  # before a second SYN
        except OSError as error:
            print("silence" if isinstance(error, TimeoutError) else "failed")
        """,
    )
    run = project.shell('setsid --wait env -i "$(command -v python)" dial.py')
    assert (run.stdout, server.connections) == ("failed\n", 0)


@pytest.mark.parametrize("address", [IPV4, IPV6])
def test_a_datagram_does_not_get_out(project, lab, address):
    listener = lab.bound_socket(address, kind=socket.SOCK_DGRAM)
    project.write(
        "send.py",
        f"""
        import contextlib, socket, sys
        with contextlib.suppress(OSError), socket.socket({listener.family:d}, socket.SOCK_DGRAM) as client:
            client.sendto(sys.argv[1].encode(), {listener.getsockname()})
        print("tried")
        """,
    )
    assert project.gate("run", "--", "python", "send.py", "inside").stdout == "tried\n"
    project.check("python", "send.py", "outside")
    assert listener.recv(16, socket.MSG_DONTWAIT) == b"outside"


def test_a_name_is_not_looked_up_at_the_hosts_resolver(project, lab):
    resolver = lab.bound_socket(IPV4, 53, socket.SOCK_DGRAM)
    lab.replace("/etc/resolv.conf", f"nameserver {IPV4}\n")
    run = project.python("import socket; socket.getaddrinfo('mock.test', 80)")
    assert "gaierror" in run.stderr
    with pytest.raises(BlockingIOError):
        resolver.recv(512, socket.MSG_DONTWAIT)


def test_the_dead_end_interface_has_both_families_and_multicast(project):
    run = project.pytest(f"""
        import ipaddress, socket
        import psutil, pytest

        def test_there_is_one_interface_besides_loopback():
            assert len(socket.if_nameindex()) == 2

        @pytest.mark.parametrize("family, address", [(socket.AF_INET, "{IPV4}"), (socket.AF_INET6, "{IPV6}")])
        def test_a_program_can_learn_its_own_address(family, address):
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect((address, 9))
                assert not ipaddress.ip_address(probe.getsockname()[0]).is_loopback

        def test_the_broadcast_address_is_that_of_the_network():
            (own,) = [each for each in psutil.net_if_addrs()["eth0"] if each.family == socket.AF_INET]
            network = ipaddress.ip_interface((own.address, own.netmask)).network
            assert own.broadcast == str(network.broadcast_address)

        def test_a_multicast_group_can_be_joined():
            group = socket.inet_aton("233.252.0.1") + socket.inet_aton("0.0.0.0")
            with socket.socket(type=socket.SOCK_DGRAM) as member:
                member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
    """)
    run.assert_tests_passed()
    assert run.status == 0


def test_a_port_that_is_taken_on_the_host_is_free_in_the_jail(project, lab):
    port = lab.serve("127.0.0.1").port
    assert project.python(f"import socket; socket.create_server(('127.0.0.1', {port}))").status == 0


@pytest.mark.parametrize(
    "links",
    [
        {"resolv.conf": "../run/resolver/stub.conf"},
        {"resolv.conf": "second", "second": "/run/resolver/stub.conf"},
        {"resolv.conf": "/run/missing/resolv.conf"},
        {"resolv.conf": "/missing/resolv.conf"},
        {},
    ],
    ids=["into-run", "chain", "dangling-in-run", "dangling", "absent"],
)
def test_the_jail_starts_whatever_resolv_conf_is(project, lab, links):
    etc = lab.folder / "etc"
    etc.mkdir()
    for name in ("passwd", "group", "hosts", "nsswitch.conf", "ld.so.cache"):
        if os.path.exists(f"/etc/{name}"):
            shutil.copy(lab.view(f"/etc/{name}"), etc)
    for name, target in links.items():
        (etc / name).symlink_to(target)
    lab.tmpfs("/run")
    lab.write("/run/resolver/stub.conf", "nameserver 127.0.0.53\n")
    lab.bind(etc, "/etc")
    run = project.python("import socket; print(socket.gethostbyname('localhost'))")
    assert (run.status, run.stdout) == (0, "127.0.0.1\n")
