"""The memory, CPUs and processes that the cgroups above this process allow it."""

import math
from pathlib import Path
from typing import NamedTuple

from harness.inside import procfs


class Allowance(NamedTuple):
    """Each is infinite if nothing bounds it."""

    memory: float
    cpus: float
    pids: float


def allowance(
    root: Path = Path("/sys/fs/cgroup"),
    own: Path = Path("/proc/self/cgroup"),
    *,
    beside: bool = False,
) -> Allowance:
    """The files are v2's, or else v1's. `beside` asks about a sibling of this process's cgroup."""
    memory = cpus = pids = math.inf
    for line in (procfs.text(str(own)) or "").splitlines():
        _, controllers, membership = line.split(":", 2)
        group = Path(membership.lstrip("/"))
        group = group.parent if beside else group
        for folder in (root / controllers / path for path in (group, *group.parents)):
            limit = _words(folder, "memory.max", "memory.limit_in_bytes")
            if limit and limit[0].isdigit():
                memory = min(memory, int(limit[0]))
            quota = _words(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            if len(quota) == 2 and quota[0].isdigit():
                cpus = min(cpus, int(quota[0]) / int(quota[1]))
            most = _words(folder, "pids.max")
            if most and most[0].isdigit():
                pids = min(pids, int(most[0]))
    return Allowance(memory, cpus, pids)


def _words(folder: Path, *names: str) -> list[str]:
    return [word for name in names for word in (procfs.text(str(folder / name)) or "").split()]
