import pytest

# Imported by the suites that these tests run under gate.
DIAL = """
    import errno, socket, subprocess, sys, urllib.request

    def fetch(url):
        with urllib.request.urlopen(url, timeout=30) as response:
            return response.read().decode()

    def probe(host, port, timeout=30):
        try:
            socket.create_connection((host, port), timeout).close()
        except socket.gaierror:
            return "unknown"
        except TimeoutError:
            return "silent"
        except OSError as error:
            return errno.errorcode[error.errno]
        return "open"

    def child(host, port):
        return [sys.executable, "-S", "-c", f"import socket; socket.socket().connect_ex(({host!r}, {port}))"]
"""


@pytest.fixture(autouse=True)
def dial_module(request):
    if "project" in request.fixturenames:
        request.getfixturevalue("project").write("dial.py", DIAL)
