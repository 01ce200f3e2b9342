"""Sockets, name look-ups and the common clients."""

from collections.abc import Iterator

from hermetic_gate.audit.names import External, Names
from hermetic_gate.audit.programs import is_loopback
from hermetic_gate.audit.scopes import Call, Module, last_word
from hermetic_gate.audit.sites import Site, Tier, site_at
from hermetic_gate.audit.values import HOLE, Evaluator, spell, words_of

_VERBS = ("get", "post", "put", "patch", "delete", "head", "options")
_CLIENTS = (
    *("requests", "requests.api", "requests.Session()", "requests.session()", "requests.sessions.Session()"),
    *("httpx", "httpx.Client()", "httpx.AsyncClient()", "aiohttp.ClientSession()"),
)
_LOOK_UPS = {
    f"socket.{name}" for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr")
}
# With the position of the address.
_DIALS = {
    **{f"{client}.{verb}": 0 for client in _CLIENTS for verb in _VERBS},
    **{f"{client}.{method}": 1 for client in _CLIENTS for method in ("request", "stream")},
    **dict.fromkeys(("aiohttp.request", "urllib3.request", "urllib3.PoolManager().request"), 1),
    **dict.fromkeys(("socket.create_connection", "socket.socket().connect", "socket.socket().connect_ex"), 0),
    **dict.fromkeys(("urllib.request.urlopen", "urllib.request.urlretrieve"), 0),
    **dict.fromkeys(("urllib.request.build_opener().open", "xmlrpc.client.ServerProxy"), 0),
    **dict.fromkeys(("http.client.HTTPConnection", "http.client.HTTPSConnection"), 0),
    **dict.fromkeys(("urllib3.HTTPConnectionPool", "urllib3.HTTPSConnectionPool"), 0),
    **dict.fromkeys(
        ("smtplib.SMTP", "smtplib.SMTP_SSL", "ftplib.FTP", "imaplib.IMAP4", "imaplib.IMAP4_SSL"), 0
    ),
    **dict.fromkeys(("asyncio.open_connection", "websockets.connect", "ssl.get_server_certificate"), 0),
    **dict.fromkeys(_LOOK_UPS, 0),
    "socket.socket().sendto": 1,
}
_SERVERS = {
    *("socket.create_server", "socket.socket().bind", "asyncio.start_server", "asyncio.start_unix_server"),
    *("http.server.HTTPServer", "http.server.ThreadingHTTPServer", "wsgiref.simple_server.make_server"),
    *("socketserver.TCPServer", "socketserver.ThreadingTCPServer", "socketserver.UDPServer"),
}


def socket_sites(module: Module, names: Names) -> Iterator[Site]:
    called = names.library_calls(module)
    for call, callee in called:
        if callee.name in _DIALS:
            yield site_at(call.node, call.scope, "socket", callee.name, *_destination(call, callee, names))
        elif callee.name in _SERVERS:
            yield site_at(call.node, call.scope, "socket", callee.name, "listens")
        elif callee.name in ("socket.socket", "asyncio.open_unix_connection"):
            uses = tuple(use.node.lineno for use, each in called if each.origin == call)
            yield site_at(call.node, call.scope, "socket", callee.name, "opens a socket")._replace(uses=uses)


def _destination(call: Call, callee: External, names: Names) -> tuple[str, Tier]:
    made = callee.origin
    if made and last_word(made.argument(0, "family")) == "AF_UNIX":
        return "reaches a Unix socket", "B"
    if made and (made.gives(None, "app") or "SGITransport(" in _transport(made, names)):
        return "reaches an application in this process", "B"
    position = len(call.node.args) - 1 if callee.name.endswith(".sendto") else _DIALS[callee.name]
    node = call.argument(max(position, 0), "url", "host", "address", "uri")
    addresses = [(*words_of(value), "")[0] for value in Evaluator(names).values(node, call.scope)]
    if made and (base := made.argument(None, "base_url")):
        prefix = (*words_of(Evaluator(names).values(base, made.scope)[0]), "")[0]
        addresses = [each if "://" in each else f"{prefix}/{each.lstrip('/')}" for each in addresses]
    outside = [each for each in addresses if not (is_loopback(each) or each.startswith(("file:", "data:")))]
    shown = max(outside or addresses, key=lambda address: address != HOLE)
    verb = "looks up" if callee.name in _LOOK_UPS else "reaches"
    return (
        f"{verb} {'an address that is not known' if shown == HOLE else spell(shown)}",
        "A" if outside else "B",
    )


def _transport(client: Call, names: Names) -> str:
    return names.library_name(client.argument(None, "transport"), client.scope)
