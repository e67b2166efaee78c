"""What a node finds of its network: read back and tried before the job, and watched during it."""

import errno
import fcntl
import select
import socket
import struct
import time
from contextlib import ExitStack, suppress
from typing import Any, Callable, Dict, List, Optional, Set

from harness.inside import procfs

# Each supervisor answers a datagram here with its length. The firewall stops only TCP.
ECHO_PORT = 7007
_HEADERS = 28
_RETRY_SECONDS = 0.05
_SIOCGIFADDR, _SIOCGIFMTU = 0x8915, 0x8921
_ESTABLISHED, _SYN_SENT, _LISTENING = "01", "02", "0A"


class Survey:
    def __init__(self, network: Dict[str, Any]) -> None:
        self.signs: Set[str] = set()
        self.echo = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.echo.bind(("", ECHO_PORT))
        self._network = network
        # For each peer's address, the lengths of the datagrams that it has answered.
        self._answered: Dict[str, Set[int]] = {}

    def read_back(self, wait: Callable[[float], None], seconds: float) -> Dict[str, Any]:
        """`wait` passes time, and calls `answer` for what comes to `echo` meanwhile."""
        give_up = time.monotonic() + seconds
        peers = self._network["peers"]
        tried = {name: self._try(peer, wait, give_up) for name, peer in peers.items()}
        addresses = {name: _address(name) for _, name in socket.if_nameindex() if name != "lo"}
        routes = (procfs.text("/proc/net/route") or "").splitlines()[1:]
        ephemeral = procfs.text("/proc/sys/net/ipv4/ip_local_port_range") or ""
        return {
            "hostname": socket.gethostname(),
            "hosts": {name: _resolved(name) for name in self._network["hosts"]},
            "interfaces": {name: address for name, address in addresses.items() if address},
            "mtu": "eth0" in addresses and struct.unpack_from("16xi", _ask("eth0", _SIOCGIFMTU))[0],
            "gateways": sum(route.split()[2] != "00000000" for route in routes),
            "ephemeral_ports": [int(port) for port in ephemeral.split()],
            "peers": tried,
        }

    def answer(self) -> None:
        with suppress(OSError, ValueError):
            data, (sender, port) = self.echo.recvfrom(1 << 16)
            if data.startswith(b"="):
                self._answered.setdefault(sender, set()).add(int(data[1:]))
            else:
                self.echo.sendto(b"=%d" % len(data), (sender, port))

    def look(self) -> None:
        """Notes what `ss -tani` would show of a job whose connections fail."""
        for file in ("/proc/net/tcp", "/proc/net/tcp6"):
            for row in map(str.split, (procfs.text(file) or "").splitlines()[1:]):
                address, state, resent = row[1].partition(":")[0], row[3], int(row[6], 16)
                if state == _LISTENING and len(address) == 8 and address.endswith("7F"):
                    self.signs.add("loopback-listener")
                elif state == _SYN_SENT and resent:
                    self.signs.add("unanswered-connection")
                elif state == _ESTABLISHED and resent > 1:
                    self.signs.add("unacknowledged-data")

    def _try(self, peer: Dict[str, Any], wait: Callable[[float], None], give_up: float) -> Any:
        """What should get through is waited for. The rest was sent before it, and so is lost."""
        address, full = peer["address"], self._network["mtu"] - _HEADERS
        answered = self._answered.setdefault(address, set())

        def until(length: int, also: Callable[[], bool] = lambda: True) -> None:
            while not (length in answered and also()) and time.monotonic() < give_up:
                self._send(address, length)
                wait(_RETRY_SECONDS)

        until(1)
        with ExitStack() as sockets:
            calls = {port: sockets.enter_context(_call(address, port)) for port in peer["admits"]}

            def admitted() -> List[str]:
                # Nothing listens yet, so a connection that gets in is refused at once.
                return [port for port in calls if select.select([], [calls[port]], [], 0)[1]]

            self._send(address, full)
            wanted = {port for port, is_open in peer["admits"].items() if is_open}
            until(full if peer["carries_full_frames"] else 2, lambda: wanted <= set(admitted()))
            return {
                "address": address if 1 in answered else None,
                "admits": {port: port in admitted() for port in calls},
                "carries_full_frames": full in answered,
            }

    def _send(self, address: str, length: int) -> None:
        with suppress(OSError):  # it may not be plugged in yet
            self.echo.sendto(bytes(length), (address, ECHO_PORT))


def _call(address: str, port: str) -> socket.socket:
    call = socket.socket()
    call.setblocking(False)
    call.connect_ex((address, int(port)))
    return call


def _resolved(name: str) -> Optional[str]:
    try:
        return socket.gethostbyname(name)
    except OSError:
        return None


def _address(interface: str) -> Optional[str]:
    """None for the idle tunnels that some kernels put into every namespace."""
    try:
        return socket.inet_ntoa(_ask(interface, _SIOCGIFADDR)[20:24])
    except OSError as error:
        if error.errno != errno.EADDRNOTAVAIL:
            raise
        return None


def _ask(interface: str, request: int) -> bytes:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        return fcntl.ioctl(any_socket, request, struct.pack("40s", interface.encode()))
