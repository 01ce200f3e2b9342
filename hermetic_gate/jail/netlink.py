"""A routing socket that speaks pyroute2's messages."""

import importlib.util
import os
import socket
import struct
import sys
from typing import Any

_NLM_F_REQUEST, _NLM_F_ACK, _NLM_F_CREATE = 0x1, 0x4, 0x400
_NLMSG_ERROR = 2
_RTM_NEWLINK, _RTM_GETLINK, _RTM_NEWADDR, _RTM_NEWROUTE, _RTM_NEWRULE = 16, 18, 20, 24, 32


def message_classes() -> dict[int, Any]:
    # pyroute2's __init__ imports all of pyroute2, which takes several times as long as building the jail.
    # Its message classes need none of that. gate uses no other part, so this bare package is enough.
    if "pyroute2" not in sys.modules and (spec := importlib.util.find_spec("pyroute2")):
        sys.modules["pyroute2"] = importlib.util.module_from_spec(spec)
    from pyroute2.netlink.rtnl.fibmsg import fibmsg
    from pyroute2.netlink.rtnl.ifaddrmsg import ifaddrmsg
    from pyroute2.netlink.rtnl.ifinfmsg import ifinfmsg
    from pyroute2.netlink.rtnl.rtmsg import rtmsg

    return {
        _RTM_NEWLINK: ifinfmsg,
        _RTM_GETLINK: ifinfmsg,
        _RTM_NEWADDR: ifaddrmsg,
        _RTM_NEWROUTE: rtmsg,
        _RTM_NEWRULE: fibmsg,
    }


class Routing:
    """Configures the network namespace that it was made in. Capital keywords are netlink attributes."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)

    def link(self, **fields: Any) -> None:
        self._request(_RTM_NEWLINK, fields)

    def settle(self, index: int) -> None:
        """Asking about a link makes the kernel act on its carrier now, not up to a second later."""
        self._request(_RTM_GETLINK, {"index": index}, flags=0)

    def address(self, **fields: Any) -> None:
        self._request(_RTM_NEWADDR, fields)

    def route(self, **fields: Any) -> None:
        self._request(_RTM_NEWROUTE, fields)

    def rule(self, **fields: Any) -> None:
        self._request(_RTM_NEWRULE, fields)

    def close(self) -> None:
        self._socket.close()

    def _request(self, kind: int, fields: dict[str, Any], flags: int = _NLM_F_CREATE) -> None:
        message = message_classes()[kind]()
        message.update(nested(**fields))
        message["header"].update(type=kind, flags=_NLM_F_REQUEST | _NLM_F_ACK | flags)
        message.encode()
        self._socket.send(message.data)
        while struct.unpack_from("4xH", reply := self._socket.recv(65536))[0] != _NLMSG_ERROR:
            pass
        if error := -struct.unpack_from("16xi", reply)[0]:
            raise OSError(error, os.strerror(error))


def nested(**fields: Any) -> dict[str, Any]:
    attributes = [[name, value] for name, value in fields.items() if name.isupper()]
    return {name: value for name, value in fields.items() if not name.isupper()} | {"attrs": attributes}
