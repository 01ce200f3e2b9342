"""What the border costs. The only server is a mock on a documentation address, in the bench's namespace."""

import socket
import threading
from collections.abc import Iterator
from pathlib import Path

from benchmarks import traffic
from benchmarks.bench import GATE, PYTHON, Bench, Done, expect, latest_result
from benchmarks.figures import Figure, ratio

_MOCK, _DENIED = "203.0.113.10", "198.51.100.1"
_CLIENT = (PYTHON, "traffic.py")


def denial(bench: Bench) -> Iterator[Figure]:
    root, count = _project(bench), bench.size(1000)
    seconds = _own_time(bench.run(root, GATE, "run", "--", *_CLIENT, "denial", _DENIED, str(count), status=1))
    named = {finding["target"] for finding in latest_result(root)["findings"]}
    expect(len(named) == count, f"gate named {len(named)} denials of {count}")
    yield Figure(f"A denied connection, median of {count:,}", seconds * 1000, "ms", ("at most", 1))


def download(bench: Bench) -> Iterator[Figure]:
    from pyroute2 import IPRoute

    with IPRoute() as netlink:
        netlink.addr("replace", index=socket.if_nametoindex("lo"), address=_MOCK, prefixlen=32)
    root, mebibytes = _project(bench), bench.size(1000)
    with socket.create_server((_MOCK, 0)) as listener:
        port = listener.getsockname()[1]

        def fetch(*prefix: str) -> float:
            threading.Thread(target=traffic.send_zeros, args=[listener], daemon=True).start()
            return _own_time(bench.run(root, *prefix, *_CLIENT, "download", _MOCK, str(port), str(mebibytes)))

        grant = ("--allow-egress", f"session={_MOCK}:{port}")
        direct, granted = bench.medians(5, fetch, lambda: fetch(GATE, "run", *grant, "--"))
    relayed = [finding["bytes_received"] for finding in latest_result(root)["findings"]]
    expect(relayed == [mebibytes << 20], f"the relay counted {relayed} bytes")
    rates = " / ".join(f"{mebibytes / seconds:,.0f} MiB/s" for seconds in (granted, direct))
    yield Figure(
        "Rate of a granted download / a direct one", direct / granted, "times", ("at least", 0.5), rates
    )


def loopback(bench: Bench) -> Iterator[Figure]:
    root, client = _project(bench), (*_CLIENT, "loopback", str(bench.size(1000)))
    bare, jailed = bench.medians(
        11,
        lambda: _own_time(bench.run(root, *client)),
        lambda: _own_time(bench.run(root, GATE, "run", "--", *client)),
    )
    yield ratio("Loopback traffic in the jail / bare", jailed, bare, ("at most", 1.05))


def _project(bench: Bench) -> Path:
    return bench.project({"traffic.py": Path(traffic.__file__).read_text()})


def _own_time(done: Done) -> float:
    _, found, rest = done.output.partition("seconds: ")
    expect(found, f"the client did not finish:\n{done.output[-2000:]}")
    return float(rest.split()[0])
