"""What a runtime has to offer. Everything else about a run is in `execute`, and shared."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from harness.core.limits import Limits
from harness.host.timeouts import timeout_scale
from harness.runtimes.filesystem import Filesystem

# As in every container: with no network, a name that is not in /etc/hosts stalls torchrun for ever.
HOSTNAME = "trainer"
# The size of the tmpfs that holds the harness's files and the workload's working folder.
SCRATCH_BYTES = 2 << 30


def patience() -> float:
    """How many seconds a runtime may take to answer."""
    return 60 * timeout_scale()


class Obstacle(NamedTuple):
    """Why a limit cannot be imposed here."""

    limit: str
    cause: str
    way_out: str


class Container(Protocol):
    def send(self, data: bytes, timeout: float) -> None:
        """Writes to standard input, which stays open for as long as this process lives."""

    def receive(self, timeout: float) -> bytes:
        """The next piece of output, or nothing at its end. Raises TimeoutError.

        Raises HostError where it is the runtime that has ended or fallen silent.
        """


class Runtime(Protocol):
    name: str
    host_memory: int
    host_cpus: int

    def describe(self) -> str: ...

    def describe_gpus(self) -> str:
        """For a runtime that has no obstacle to one GPU."""

    def close(self) -> None: ...

    def obstacles(self, limits: Limits) -> list[Obstacle]: ...

    def prepare(self, filesystem: Filesystem) -> Filesystem:
        """The form in which `start` takes it."""

    def start(
        self, filesystem: Filesystem, limits: Limits, command: Sequence[str], lifetime: float
    ) -> AbstractContextManager[Container]:
        """On leaving the block the container is killed, from outside, and removed."""
