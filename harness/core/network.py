"""One node's place on the private network of its run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

SUBNET = "10.213.0.0/24"
MOST_NODES = 16
USUAL_MTU = 1500

# The first and the last port.
Ports = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Peer:
    """Another node, and what is to be found on trying the way to it."""

    address: str
    # For each port that is tried, whether the peer's firewall lets a connection in.
    admits: Mapping[str, bool] = field(default_factory=dict)
    # Whether a frame as large as this node's MTU gets there.
    carries_full_frames: bool = True


@dataclass(frozen=True, kw_only=True)
class Network:
    # That of eth0.
    address: str
    # The address for each name in the hosts file.
    hosts: Mapping[str, str]
    # Further ones, which lead nowhere, each with its ADDRESS/PREFIX.
    interfaces: Mapping[str, str] = field(default_factory=dict)
    mtu: int = USUAL_MTU
    # That of this node's port. The switch drops a larger frame without a word.
    switch_mtu: int = USUAL_MTU
    # Where other nodes may open a TCP connection. None is no firewall.
    open_ports: tuple[Ports, ...] | None = None
    ephemeral_ports: Ports | None = None
    peers: Mapping[str, Peer] = field(default_factory=dict)

    def admits(self, port: int) -> bool:
        return self.open_ports is None or any(a <= port <= b for a, b in self.open_ports)


def address_of(node: int) -> str:
    return f"{SUBNET.rpartition('.')[0]}.{node + 1}"


def peer_of(own: Network, other: Network) -> Peer:
    """A firewall is tried on each side of every edge in its rules."""
    edges = {port for a, b in other.open_ports or () for port in (a - 1, a, b, b + 1)}
    tried = [] if other.open_ports is None else sorted((edges | {1}) - {0, 65536})
    # Linux leaves room for a VLAN tag.
    narrowest = min(own.switch_mtu, other.switch_mtu, other.mtu) + 4
    return Peer(
        address=other.address,
        admits={str(port): other.admits(port) for port in tried},
        carries_full_frames=own.mtu <= narrowest,
    )
