"""The obstacles that come from a kernel's cgroups, whichever runtime is in front of them."""

from collections.abc import Collection

from harness.model.limits import Limits
from harness.runtimes.protocol import Obstacle

_CONTROLLERS = {"memory": "memory", "pids": "pids", "cpus": "cpu"}


def cgroup_obstacles(
    limits: Limits,
    *,
    version: int,
    controllers: Collection[str],
    swap_accounting: bool,
    way_out: str,
) -> list[Obstacle]:
    found = [
        Obstacle(name, f"no {controller} cgroup is available to this user", way_out)
        for name, controller in _CONTROLLERS.items()
        if getattr(limits, name) is not None and controller not in controllers
    ]
    no_memory_cgroup = "no memory cgroup is available to this user"
    if limits.swap is not None and "memory" not in controllers:
        found.append(Obstacle("swap", no_memory_cgroup, way_out))
    elif limits.swap is not None and not swap_accounting:
        cause = "the kernel does not account for swap"
        found.append(Obstacle("swap", cause, "Boot it with swapaccount=1."))
    if limits.oom_killer is False and version == 2:
        cause = "cgroup v2 has no switch for the OOM killer"
        way_to_v1 = "Use a cgroup v1 host, or a Docker engine on one through DOCKER_HOST."
        found.append(Obstacle("oom_killer", cause, way_to_v1))
    elif limits.oom_killer is False and "memory" not in controllers:
        found.append(Obstacle("oom_killer", no_memory_cgroup, way_out))
    return found
