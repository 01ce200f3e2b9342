"""Mock servers. Their sockets belong to a lab; their threads run in the test's own process."""

import socket
import socketserver
import threading

GREETING = "hello from the mock"


class Server(socketserver.ThreadingTCPServer):
    """Serves a bound stream socket. By default it answers any request with a greeting, over HTTP."""

    daemon_threads = True

    def __init__(self, listener: socket.socket, handler=None):
        socketserver.BaseServer.__init__(self, listener.getsockname(), handler or Greeter)
        self.socket = listener
        self.connections = 0
        self.received = bytearray()
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def port(self) -> int:
        return self.server_address[1]

    def process_request(self, request, client_address):
        self.connections += 1
        super().process_request(request, client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Greeter(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.server.received += line
            if not line.strip():
                head = f"HTTP/1.0 200 OK\r\nContent-Length: {len(GREETING)}\r\n\r\n"
                self.wfile.write((head + GREETING).encode())
                return
