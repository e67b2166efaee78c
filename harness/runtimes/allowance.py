"""The memory and CPUs that the cgroups above this process allow it."""

import math
from pathlib import Path

from harness.inside import procfs


def allowance(
    root: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")
) -> tuple[float, float]:
    """Bytes and CPUs, each infinite if nothing bounds it. The files are v2's, or else v1's."""
    memory = cpus = math.inf
    for line in (procfs.text(str(own)) or "").splitlines():
        _, controllers, membership = line.split(":", 2)
        group = Path(membership.lstrip("/"))
        for folder in (root / controllers / path for path in (group, *group.parents)):
            limit = _words(folder, "memory.max", "memory.limit_in_bytes")
            if limit and limit[0].isdigit():
                memory = min(memory, int(limit[0]))
            quota = _words(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            if len(quota) == 2 and quota[0].isdigit():
                cpus = min(cpus, int(quota[0]) / int(quota[1]))
    return memory, cpus


def _words(folder: Path, *names: str) -> list[str]:
    return [word for name in names for word in (procfs.text(str(folder / name)) or "").split()]
