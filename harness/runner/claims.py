"""What a run takes of its host, and so which runs may share it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from harness.core.sizes import GIB
from harness.core.spec import NodeSpec, Spec

# Ranks wait for each other much of the time. The soak shows the verdicts holding under more.
RANKS_A_CORE = 3
# Before a control has measured it: a CUDA build of torch with DataLoader workers fits in this.
_GUESS_A_RANK = 3 * GIB // 2
# The kernel counts these for a user, across containers.
_ULIMITS_OF_A_USER = {"msgqueue", "nproc", "sigpending"}


class Claim(NamedTuple):
    memory: int
    ranks: int
    alone: bool = False


WHOLE_HOST = Claim(memory=0, ranks=0, alone=True)


class Room(NamedTuple):
    memory: int
    cpus: float
    # The user's bound on the number of runs at once.
    jobs: int
    # With other invocations. A cluster's is shared by its own queue.
    is_shared: bool = True


def claim_of(spec: Spec, control_peak: int | None) -> Claim:
    memory, ranks, alone = zip(*(_claim_of(node, control_peak) for node in spec.nodes), strict=True)
    return Claim(sum(memory), sum(ranks), any(alone))


def claim_under_profile(spec: Spec, shm_needed: int) -> Claim:
    """A profile's memory is a bound that a healthy job stays far below."""
    claim, bound = claim_of(spec, None), spec.nodes[0].limits.memory or math.inf
    return claim._replace(memory=int(min(_GUESS_A_RANK * claim.ranks + shm_needed, bound)))


def _claim_of(node: NodeSpec, control_peak: int | None) -> Claim:
    """The user's own command could need anything, and each run takes the first GPUs."""
    limits = node.limits
    memory = 2 * control_peak if control_peak else _GUESS_A_RANK * node.ranks
    if limits.memory and "memory" not in node.safety_caps:
        memory = limits.memory  # a case names one in order to fill it
    is_per_user = not _ULIMITS_OF_A_USER.isdisjoint(limits.ulimits or ())
    return Claim(memory, node.ranks, alone=bool(limits.gpus or is_per_user or not node.ranks))


def fits(claim: Claim, running: Sequence[Claim], room: Room) -> bool:
    """A run that is larger than the room still gets its turn, alone."""
    together = [claim, *running]
    return not running or (
        len(together) <= room.jobs
        and not any(one.alone for one in together)
        # Half is left for the page cache and for whatever else the host does.
        and sum(one.memory for one in together) <= room.memory // 2
        and sum(one.ranks for one in together) <= math.ceil(room.cpus * RANKS_A_CORE)
    )
