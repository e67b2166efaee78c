"""Checks what a case declares of its nodes' network, and of what befalls them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Any

from harness.core import checks
from harness.core.network import SUBNET, Ports
from harness.core.spec import Action, Strike

_HOST_NAME = re.compile(r"(?=.{1,63}$)[A-Za-z0-9][A-Za-z0-9-]*(\.[A-Za-z0-9][A-Za-z0-9-]*)*")
# The kernel keeps the last two for its settings.
_INTERFACE_NAME = re.compile(r"(?!(lo|eth0|all|default)$)[a-z][a-z0-9_-]{0,14}")
_POINT = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_LEAST_MTU, _MOST_MTU = 576, 65535
_MOST_RULES = 32


def network_settings(
    hosts: Mapping[str, str] | None,
    interfaces: Mapping[str, str] | None,
    mtu: int | None,
    switch_mtu: int | None,
    open_ports: Sequence[int | range] | None,
    ephemeral_ports: range | None,
) -> dict[str, Any]:
    """The fields of a `Network` that are named."""
    settings = {
        "hosts": _hosts(hosts),
        "interfaces": _interfaces(interfaces),
        "mtu": _mtu(mtu, "mtu"),
        "switch_mtu": _mtu(switch_mtu, "switch_mtu"),
        "open_ports": _open_ports(open_ports),
        "ephemeral_ports": (
            None if ephemeral_ports is None else _ports(ephemeral_ports, "ephemeral_ports", 1024)
        ),
    }
    return {name: value for name, value in settings.items() if value is not None}


def strike_of(points: Mapping[Action, str | None]) -> Strike | None:
    strikes = [Strike(action, point) for action, point in points.items() if point is not None]
    for strike in strikes:
        name = f"{strike.action.replace('-', '_')}_at"
        valid = isinstance(strike.point, str) and bool(_POINT.fullmatch(strike.point))
        checks.require(valid, name, strike.point, "the name that the workload gives job.point")
        rule = "the only one of kill_at, freeze_at and cut_off_at"
        checks.require(len(strikes) == 1, name, strike.point, rule)
    return next(iter(strikes), None)


def _hosts(hosts: Mapping[str, str] | None) -> dict[str, str] | None:
    for name, address in checks.mapping(hosts, "hosts", str).items():
        valid = bool(_HOST_NAME.fullmatch(name)) and name != "localhost"
        checks.require(valid, "a name in hosts", name, "a host name other than localhost")
        valid = _parsed(IPv4Address, address) is not None
        checks.require(valid, f"hosts[{name!r}]", address, "an IPv4 address")
    return dict(hosts) if hosts else None


def _interfaces(interfaces: Mapping[str, str] | None) -> dict[str, str] | None:
    for name, text in checks.mapping(interfaces, "interfaces", str).items():
        rule = "a short lower-case name other than lo, eth0, all and default"
        checks.require(bool(_INTERFACE_NAME.fullmatch(name)), "a name in interfaces", name, rule)
        address = _parsed(IPv4Interface, text)
        valid = str(address) == text and not address.network.overlaps(IPv4Network(SUBNET))
        rule = f"ADDRESS/PREFIX, such as '172.17.0.1/16', clear of the nodes' own {SUBNET}"
        checks.require(valid, f"interfaces[{name!r}]", text, rule)
    return dict(interfaces) if interfaces else None


def _parsed(kind: type[IPv4Address], text: str) -> Any:
    with suppress(ValueError):
        return kind(text)
    return None


def _mtu(value: int | None, name: str) -> int | None:
    valid = value is None or (type(value) is int and _LEAST_MTU <= value <= _MOST_MTU)
    checks.require(valid, name, value, f"a whole number from {_LEAST_MTU} to {_MOST_MTU}")
    return value


def _open_ports(ports: Sequence[int | range] | None) -> tuple[Ports, ...] | None:
    if ports is None:
        return None
    valid = isinstance(ports, list | tuple) and len(ports) <= _MOST_RULES
    checks.require(valid, "open_ports", ports, f"a list of up to {_MOST_RULES} ports and ranges")
    spans = (range(one, one + 1) if type(one) is int else one for one in ports)
    return tuple(_ports(span, "a port in open_ports", 1) for span in spans)


def _ports(span: object, name: str, least: int) -> Ports:
    valid = isinstance(span, range) and span.step == 1 and least <= span.start < span.stop <= 65536
    checks.require(valid, name, span, f"a range(FIRST, LAST + 1) of ports from {least} to 65535")
    assert isinstance(span, range)
    return span.start, span.stop - 1
