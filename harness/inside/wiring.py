"""Builds a run's private network through netlink, since a target need have neither ip nor nft.

It runs in containers of its own, which have NET_ADMIN where the nodes do not. One holds the switch,
a bridge in an otherwise empty namespace. For each node another enters that node's namespace, plugs
it in, and ends. It imports nothing of the harness, so that it can be passed to `python -c`.

Usage: wiring.py switch | wiring.py plug SWITCH_NAMESPACE NODE SETTINGS_AS_JSON
"""

import errno
import json
import os
import socket
import struct
import sys
from typing import Any, Dict, List, Sequence

DONE, NOT_DONE = "done", "it is still on the switch"
INTERFACE = "eth0"

_BRIDGE_INDEX, _FIRST_PORT_INDEX = 100, 101
# From linux/netlink.h, rtnetlink.h, if_link.h and if_addr.h.
_ROUTE, _NETFILTER = 0, 12
_REQUEST, _ACK, _EXCLUSIVE, _CREATE, _APPEND = 0x1, 0x4, 0x200, 0x400, 0x800
_NEW_LINK, _NEW_ADDRESS, _NEW_QUEUE, _UP, _ROOT_QUEUE = 16, 20, 36, 1, 0xFFFFFFFF
_NAME, _MTU, _MASTER, _LINK_INFO, _NAMESPACE, _MOST_SEGMENTS = 3, 4, 10, 18, 28, 40
_KIND, _KIND_DATA, _PEER, _ADDRESS, _LOCAL = 1, 2, 1, 1, 2
# From linux/netfilter/nfnetlink.h and nf_tables.h.
_BATCH_BEGIN, _BATCH_END, _NFTABLES, _INET = 16, 17, 10, 1
_NEW_TABLE, _NEW_CHAIN, _NEW_RULE = (_NFTABLES << 8 | number for number in (0, 3, 6))
_INPUT_HOOK, _DROP, _ACCEPT, _EQUAL, _AT_MOST, _AT_LEAST = 1, 0, 1, 0, 3, 5
_INPUT_INTERFACE, _TRANSPORT, _TRANSPORT_HEADER = 4, 16, 2
_SYN, _SYN_AND_ACK = b"\x02", b"\x12"


def plug(switch_namespace: str, node: int, settings: Dict[str, Any]) -> None:
    """The link comes up last, so a node that can be reached has all its faults in force."""
    with open("/proc/self/net/route") as routes:
        if routes.readlines()[1:]:
            raise OSError(errno.EBUSY, "this network namespace has routes, and so is no new node's")
    if settings["open_ports"] is not None:
        _firewall(settings["open_ports"])
    there = _number(_NAMESPACE, os.open(switch_namespace, os.O_RDONLY))
    try:
        _add_link("bridge", _link("switch", _BRIDGE_INDEX) + there)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.EBUSY):  # another node was first
            raise
    here = _number(_NAMESPACE, os.open("/proc/self/ns/net", os.O_RDONLY))
    # Left to itself a veth passes many segments as one packet, which no MTU stops.
    own_end = _link(INTERFACE, flags=0) + _number(_MTU, settings["mtu"]) + here
    own_end += _number(_MOST_SEGMENTS, 1)
    port = _link(f"port{node}", _FIRST_PORT_INDEX + node) + _number(_MTU, settings["switch_mtu"])
    port += there + _number(_MASTER, _BRIDGE_INDEX)
    _add_link("veth", port, _attribute(_KIND_DATA, _attribute(_PEER, own_end)))
    for name, address in settings["interfaces"].items():
        _add_link("bridge", _link(name))
        _add_address(name, address)
    if settings["mtu"] > settings["switch_mtu"]:
        # Without the queue that a card has, the sender would be told of each dropped frame.
        queue = struct.pack("4xiIII", socket.if_nametoindex(INTERFACE), 0, _ROOT_QUEUE, 0)
        _route("making a queue", _NEW_QUEUE, _CREATE, queue + _text(_KIND, "pfifo"))
    _add_address(INTERFACE, settings["address"] + "/24")
    _route("bringing eth0 up", _NEW_LINK, 0, _link(INTERFACE))


def cut_off(node: int) -> bool:
    """The node keeps its carrier, and its frames go nowhere. Returns whether that reads back."""
    _route("cutting a node off", _NEW_LINK, 0, _link(f"port{node}") + _number(_MASTER, 0))
    return f"port{node}" not in os.listdir("/sys/class/net/switch/brif")


def _link(name: str, index: int = 0, flags: int = _UP) -> bytes:
    return struct.pack("BxHiII", 0, 0, index, flags, _UP) + _text(_NAME, name)


def _add_link(kind: str, link: bytes, data: bytes = b"") -> None:
    info = _attribute(_LINK_INFO, _text(_KIND, kind) + data)
    _route(f"making a {kind}", _NEW_LINK, _CREATE | _EXCLUSIVE, link + info)


def _add_address(interface: str, with_prefix: str) -> None:
    address, prefix = with_prefix.split("/")
    head = struct.pack("BBxxI", socket.AF_INET, int(prefix), socket.if_nametoindex(interface))
    both = (_attribute(kind, socket.inet_aton(address)) for kind in (_ADDRESS, _LOCAL))
    _route("giving an address", _NEW_ADDRESS, _CREATE | _EXCLUSIVE, head + b"".join(both))


def _firewall(open_ports: Sequence[Sequence[int]]) -> None:
    """As nft would put it: accept iif lo, and tcp dport FIRST-LAST; drop tcp flags syn/syn,ack."""
    is_tcp = [_meta(_TRANSPORT), _compare(_EQUAL, bytes([socket.IPPROTO_TCP]))]
    loopback = struct.pack("I", socket.if_nametoindex("lo"))
    rules = [[_meta(_INPUT_INTERFACE), _compare(_EQUAL, loopback), _verdict(_ACCEPT)]]
    for ports in open_ports:
        first, last = (struct.pack(">H", port) for port in ports)
        within = [_load(2, 2), _compare(_AT_LEAST, first), _compare(_AT_MOST, last)]
        rules.append([*is_tcp, *within, _verdict(_ACCEPT)])
    mask = _big(1, 1, 2, 1, 3, 1) + _value(4, _SYN_AND_ACK) + _value(5, b"\0")
    opens = [_load(13, 1), _expression("bitwise", mask), _compare(_EQUAL, _SYN)]
    rules.append([*is_tcp, *opens, _verdict(_DROP)])

    table = struct.pack("Bxxx", _INET) + _text(1, "filter")
    hook = _attribute(4, _big(1, _INPUT_HOOK, 2, 0))
    batch = struct.pack(">xxH", _NFTABLES)
    messages = [
        _message(_BATCH_BEGIN, 0, batch),
        _message(_NEW_TABLE, _CREATE | _ACK, table),
        _message(_NEW_CHAIN, _CREATE, table + _text(3, "input") + hook + _text(7, "filter")),
    ]
    for rule in rules:
        body = table + _text(2, "input") + _attribute(4, b"".join(rule))
        messages.append(_message(_NEW_RULE, _CREATE | _APPEND, body))
    _send("making an nftables firewall", _NETFILTER, [*messages, _message(_BATCH_END, 0, batch)])


# Each expression reads or writes register 1. The numbers are those of its own attributes.


def _meta(key: int) -> bytes:
    return _expression("meta", _big(1, 1, 2, key))


def _load(offset: int, length: int) -> bytes:
    return _expression("payload", _big(1, 1, 2, _TRANSPORT_HEADER, 3, offset, 4, length))


def _compare(operator: int, value: bytes) -> bytes:
    return _expression("cmp", _big(1, 1, 2, operator) + _value(3, value))


def _verdict(code: int) -> bytes:
    return _expression("immediate", _big(1, 0) + _attribute(2, _attribute(2, _big(1, code))))


def _expression(name: str, data: bytes) -> bytes:
    return _attribute(1, _text(1, name) + _attribute(2, data))


def _value(kind: int, value: bytes) -> bytes:
    return _attribute(kind, _attribute(1, value))


def _big(*kinds_and_numbers: int) -> bytes:
    """Unlike the rest of netlink, nftables takes its numbers big-endian."""
    pairs = zip(kinds_and_numbers[::2], kinds_and_numbers[1::2])
    return b"".join(_attribute(kind, struct.pack(">I", number)) for kind, number in pairs)


def _number(kind: int, number: int) -> bytes:
    return _attribute(kind, struct.pack("I", number))


def _text(kind: int, text: str) -> bytes:
    return _attribute(kind, text.encode() + b"\0")


def _attribute(kind: int, data: bytes) -> bytes:
    return struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)


def _message(kind: int, flags: int, body: bytes) -> bytes:
    return struct.pack("IHHII", 16 + len(body), kind, _REQUEST | flags, 0, 0) + body


def _route(doing: str, kind: int, flags: int, body: bytes) -> None:
    _send(doing, _ROUTE, [_message(kind, flags | _ACK, body)])


def _send(doing: str, protocol: int, messages: List[bytes]) -> None:
    """The kernel has answered by the time that it has taken them."""
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as kernel:
            kernel.send(b"".join(messages))
            kernel.setblocking(False)
            while True:
                (failure,) = struct.unpack_from("i", kernel.recv(1 << 16), 16)
                if failure:
                    raise OSError(-failure, os.strerror(-failure))
    except BlockingIOError:
        pass
    except OSError as error:
        raise OSError(error.errno, f"{doing}: {error.strerror}") from None


def main(role: str, *arguments: str) -> None:
    if role == "plug":
        plug(arguments[0], int(arguments[1]), json.loads(arguments[2]))
        print(DONE)
        return
    for node in sys.stdin:  # which ends when the harness does
        print(DONE if cut_off(int(node)) else NOT_DONE, flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(error.strerror)
