"""What a runtime has to offer. Everything else about a run is in `execute`, and shared.

Nothing here assumes that a job starts at once, or is confined as Docker would confine it.
`containers.py` is the implementation for runc and Docker, which do both.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from harness.core.limits import Limits
from harness.core.location import Location
from harness.core.spec import Confinement, NodeSpec
from harness.host.timeouts import timeout_scale
from harness.runtimes.filesystem import Filesystem

# Of the tmpfs that holds the harness's files and the workload's working folder.
# mpirun's remote shell, and what an entrypoint hands over to, are programs there.
SCRATCH_OPTIONS = ("nosuid", "nodev", "exec", "mode=1777", f"size={2 << 30}")


def patience() -> float:
    """How many seconds a runtime may take to answer."""
    return 60 * timeout_scale()


class Obstacle(NamedTuple):
    """Why a limit cannot be imposed here."""

    limit: str
    cause: str
    way_out: str


class Capacity(NamedTuple):
    """Of the one host that a runtime's containers share, or of a cluster's largest node."""

    memory: int
    cpus: float
    # Processes and threads.
    pids: float = math.inf
    cgroup_version: int = 1


# Of a cluster that does not tell. What it cannot give, it then refuses or leaves in its queue.
UNKNOWN_CAPACITY = Capacity(memory=1 << 50, cpus=1024)


class Node(NamedTuple):
    """What a runtime starts for one node, under the limits and the name in `spec`.

    `payload` gives one line, which goes to the standard input of `command`. The job's requests
    follow it there, and the end of that input ends the node.
    """

    spec: NodeSpec
    filesystem: Filesystem
    command: Sequence[str]
    payload: Callable[[Location], bytes]


class Queued(NamedTuple):
    """The job has not begun, and its deadline does not run."""

    reason: str


class Output(NamedTuple):
    node: int
    # Cut anywhere. It is empty once, when that node's output has ended.
    data: bytes


class Job(Protocol):
    def receive(self, timeout: float) -> Queued | Output:
        """The next output of any node, or after `timeout` the reason for waiting in a queue.

        Raises TimeoutError if the job runs and is silent, and HostError where it is the runtime
        that has ended or fallen silent.
        """

    def ask(self, node: int, request: str) -> None:
        """Passes a line on to a node's supervisor, unless that has ended."""

    def cut_off(self, node: int) -> bool:
        """Takes a node off the network that its `spec` gave it. Returns whether that read back."""


class Runtime(Protocol):
    name: str
    # With "runtime" its own defaults are not read back, and its nodes are on its own network.
    # Each node then imposes `SELF_IMPOSED` on itself, and a limit that does not read back there
    # is Unsupported.
    confinement: Confinement
    capacity: Capacity
    # A cluster decides by itself when there is room, and a profile is not cut down to fit it.
    is_cluster: bool = False
    # Whether a node's /dev/shm can be no larger than its memory limit.
    has_shm_within_memory: bool = False
    # How many runs may be under way together, where they share more than memory and CPUs.
    most_runs: int | None = None

    def describe(self) -> str: ...

    def describe_gpus(self) -> str:
        """For a runtime that has no obstacle to one GPU."""

    def close(self) -> None: ...

    def obstacles(self, limits: Limits) -> list[Obstacle]: ...

    def prepare(self, filesystem: Filesystem) -> Filesystem:
        """The form in which `submit` takes it."""

    def stand_in_user(self, prepared: Filesystem) -> tuple[int, int] | None:
        """Who runs a node that names no user, where the target's own is not allowed."""
        return None

    def alterations(self, prepared: Filesystem) -> list[str]:
        """How its nodes differ from the target as it would start, for a gate's summary."""
        return []

    def surroundings(self, prepared: Filesystem) -> str | None:
        """A text that changes whenever the same probe of the same digest could find another thing.

        None where that cannot be known, and then no probe is spared.
        """
        return None

    def submit(self, nodes: Sequence[Node], lifetime: float) -> AbstractContextManager[Job]:
        """Each node can reach the others by their names. Raises Unsupported if that cannot be.

        On leaving the block all are killed, from outside, and removed. `lifetime` is the most
        that any runs for, once it has begun.
        """
