"""Real services for a lab: DNS, TLS, a Git remote and an echo."""

import contextlib
import socket
import socketserver
import ssl
import subprocess
import threading
from pathlib import Path

import dnslib
import trustme

from harness.lab import Lab
from harness.servers import Greeter


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            while data := self.request.recv(1 << 16):
                self.server.received += data[:1000]
                self.request.sendall(data)


class Recorder(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            while data := self.request.recv(1 << 16):
                self.server.received += data


class HangsUp(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.received += self.request.recv(1 << 16)


def serve_dns(lab: Lab, zone: dict[str, list[str]], at: str = "127.0.0.1") -> list[str]:
    """Be the lab's resolver. Each name has the addresses that `zone` gives now. Returns the names asked for."""
    sock, asked = lab.bound_socket(at, 53, socket.SOCK_DGRAM), []

    def serve():
        while (received := sock.recvfrom(512))[0]:
            query = dnslib.DNSRecord.parse(received[0])
            name, reply = str(query.q.qname).rstrip("."), query.reply()
            asked.append(name)
            reply.header.rcode = dnslib.RCODE.NOERROR if name in zone else dnslib.RCODE.NXDOMAIN
            for address in zone.get(name, ()):
                kind = "AAAA" if ":" in address else "A"
                if query.q.qtype == getattr(dnslib.QTYPE, kind):
                    reply.add_answer(*dnslib.RR.fromZone(f"{name}. 0 {kind} {address}"))
            sock.sendto(reply.pack(), received[1])

    def stop():
        with contextlib.suppress(OSError):  # an unconnected socket complains, but wakes its reader
            sock.shutdown(socket.SHUT_RD)
        thread.join()

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    lab.callback(stop)
    return asked


def tls_greeter(name: str, authority_file: Path):
    """A handler with a certificate for `name`, from an authority that is written to a file."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    authority.cert_pem.write_to_path(authority_file)

    class TlsGreeter(Greeter):
        def setup(self):
            self.request = context.wrap_socket(self.request, server_side=True)
            super().setup()

        def finish(self):
            super().finish()
            self.request.close()

    return TlsGreeter


def git_daemon(base: Path):
    class GitDaemon(socketserver.BaseRequestHandler):
        def handle(self):
            (base / "config").write_text("[safe]\ndirectory = *\n")
            command = ["git", "daemon", "--inetd", "--export-all", f"--base-path={base}"]
            environment = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_GLOBAL": str(base / "config")}
            subprocess.run(command, stdin=self.request, stdout=self.request, env=environment, timeout=60)

    return GitDaemon
