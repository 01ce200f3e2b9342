"""A client that times itself, in the jail or outside, and prints the seconds. It needs only Python."""

import socket
import statistics
import sys
import threading
import time
from collections.abc import Callable

_CHUNK = 1 << 20


def send_zeros(listener: socket.socket) -> None:
    """Serve one client as many mebibytes as its first line asks for."""
    chunk = bytes(_CHUNK)
    with listener.accept()[0] as client, client.makefile("rb") as request:
        for _ in range(int(request.readline())):
            client.sendall(chunk)


def denial(address: str, count: str) -> float:
    samples = []
    for port in range(1024, 1024 + int(count)):
        with socket.socket() as sock:
            began = time.perf_counter()
            try:
                sock.connect((address, port))
            except ConnectionRefusedError:
                samples.append(time.perf_counter() - began)
            else:
                sys.exit(f"port {port} was not refused")
    return statistics.median(samples)


def download(address: str, port: str, mebibytes: str) -> float:
    buffer, received = bytearray(_CHUNK), 0
    began = time.perf_counter()
    with socket.create_connection((address, int(port))) as sock:
        sock.sendall(f"{mebibytes}\n".encode())
        while size := sock.recv_into(buffer):
            received += size
    if received != int(mebibytes) * _CHUNK:
        sys.exit(f"{received} bytes arrived")
    return time.perf_counter() - began


def loopback(mebibytes: str) -> float:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send_zeros, args=[listener], daemon=True).start()
        return download("127.0.0.1", str(listener.getsockname()[1]), mebibytes)


if __name__ == "__main__":
    jobs: dict[str, Callable[..., float]] = {"denial": denial, "download": download, "loopback": loopback}
    print("seconds:", jobs[sys.argv[1]](*sys.argv[2:]))
