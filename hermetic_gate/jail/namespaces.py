"""The launcher: makes the namespaces, starts init in them, and wires up the network."""

import contextlib
import os
import socket
from collections.abc import Callable

from hermetic_gate.jail import host, identity, links
from hermetic_gate.jail.channel import Channel, fork
from hermetic_gate.jail.init import Init
from hermetic_gate.jail.mounting import build_filesystem, cover
from hermetic_gate.jail.netlink import Routing
from hermetic_gate.jail.plan import Plan
from hermetic_gate.jail.steps import Capability, step
from hermetic_gate.jail.taps import border_sockets, jail_sockets, unix_listeners
from hermetic_gate.jail.view import Mount
from hermetic_gate.linux import libc

_LOWEST_USER_PORT = "/proc/sys/net/ipv4/ip_unprivileged_port_start"
_GROUPS_THAT_PING = "/proc/sys/net/ipv4/ping_group_range"  # for IPv6 too

_CAPABILITIES: dict[str, Capability] = {
    "user": "user namespace",
    "net": "network namespace",
    "ipc": "IPC namespace",
    "uts": "UTS namespace",
    "pid": "PID namespace",
    "mnt": "mount namespace",
}


def run_launcher(plan: Plan, channel: Channel, init: Init, let_go: Callable[[], None]) -> None:
    """`let_go` closes what only init should hold."""
    bounding_set, lowest_port = identity.capabilities("CapBnd"), host.read(_LOWEST_USER_PORT)
    _unshare("user", libc.CLONE_NEWUSER)
    channel.send("unshared")
    if channel.receive() is None:  # gate writes the id maps meanwhile
        return

    border, border_namespace = _enter_network()
    for name, flag in (("ipc", libc.CLONE_NEWIPC), ("uts", libc.CLONE_NEWUTS), ("pid", libc.CLONE_NEWPID)):
        _unshare(name, flag)

    with step("listen for granted Unix sockets"):
        _hand_over(channel, unix_listeners(plan.openings))  # before init mounts them

    def run_init() -> None:
        for held in (channel, border):
            held.close()
        os.close(border_namespace)
        _unshare("mnt", libc.CLONE_NEWNS)
        notices = build_filesystem(plan.view.mounts(), plan.scratch)
        further = [_further_namespaces(mounts) for mounts in plan.further]
        libc.prctl(libc.PR_SET_DUMPABLE, 0)  # its /proc entry would show the caller's whole environment
        processes = {"proc": os.open("/proc", os.O_RDONLY)}

        def enter(number: int, network: int) -> None:
            for namespace in (network, *further[number - 1]):
                libc.setns(namespace, 0)

        init.run(processes, notices, lambda: identity.limit_capabilities(bounding_set), enter)

    # The launcher stays in the host's mount namespace, where pyroute2 can be imported while init mounts.
    init_pid = fork(init.channel, run_init)
    let_go()
    try:
        _wire(plan, channel, border, border_namespace, lowest_port)
        for _ in plan.further:
            border, border_namespace = _enter_network()
            channel.send("namespace", {"net": _namespace("net")})
            _wire(plan, channel, border, border_namespace, lowest_port)
    except BaseException:
        os.kill(init_pid, 9)
        raise
    finally:
        os.waitpid(init_pid, 0)  # which returns only when the whole PID namespace is empty


def _enter_network() -> tuple[Routing, int]:
    """Make a border, and then the network behind it. Returns the border's routing and its namespace."""
    _unshare("net", libc.CLONE_NEWNET)
    border = Routing(), _namespace("net")
    _unshare("net", libc.CLONE_NEWNET)
    return border


def _further_namespaces(mounts: list[Mount]) -> list[int]:
    """init makes them, and comes back to its own."""
    own = [_namespace("mnt"), _namespace("ipc")]
    _unshare("mnt", libc.CLONE_NEWNS)
    _unshare("ipc", libc.CLONE_NEWIPC)
    cover(mounts)
    made = [_namespace("mnt"), _namespace("ipc")]
    for namespace in own:
        libc.setns(namespace, 0)
        os.close(namespace)
    return made


def _namespace(kind: str) -> int:
    return os.open(f"/proc/self/ns/{kind}", os.O_RDONLY)


def _wire(plan: Plan, channel: Channel, border: Routing, border_namespace: int, lowest_port: str) -> None:
    with contextlib.closing(Routing()) as jail, contextlib.closing(border):
        links.connect(jail, border, border_namespace)
        relayed_families = links.divert(border, plan.openings.ports)
    _allow_ping()
    with step("open the sockets that watch the network", "seeing what tries to leave the jail"):
        if host.read(_LOWEST_USER_PORT) != lowest_port:
            with open(_LOWEST_USER_PORT, "w") as setting:
                setting.write(lowest_port)
        _hand_over(channel, jail_sockets(plan.openings))
        libc.setns(border_namespace, libc.CLONE_NEWNET)
        _hand_over(channel, border_sockets(plan.openings, relayed_families))
    channel.send("wired")


def _allow_ping() -> None:
    """A new network lets nobody ping without a capability, so the attempt would fail before it is seen."""
    with contextlib.suppress(OSError), open(_GROUPS_THAT_PING, "w") as setting:  # `gate doctor` tells
        setting.write(f"{os.getegid()} {os.getegid()}")


def _hand_over(channel: Channel, sockets: dict[str, socket.socket]) -> None:
    for name, sock in sockets.items():
        channel.send("socket", {name: sock.fileno()})
        sock.close()


def _unshare(name: str, flag: int) -> None:
    with step(f"create a {name} namespace", _CAPABILITIES[name]):
        libc.unshare(flag)
