"""Whether the limits that a run asked for were in force, judged from what was read back inside."""

from collections.abc import Iterator, Mapping
from typing import Any

from harness.core.limits import Limits

# The kernel rounds sizes to whole pages, and no page is larger than this.
_PAGE = 64 * 1024


def mismatches(limits: Limits, seen: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} should be {wanted}, but is {'not set' if found is None else found}"
        for name, wanted, found in _comparisons(limits, seen)
        if not _agrees(name, wanted, found)
    ]


def _agrees(name: str, wanted: Any, found: Any) -> bool:
    if name in ("shm", "tmp", "memory", "swap"):
        return isinstance(found, int) and abs(found - wanted) < _PAGE
    if name == "cpus":
        return isinstance(found, int | float) and abs(found - wanted) < 0.001
    return bool(found == wanted)


def _comparisons(limits: Limits, seen: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for name in ("shm", "tmp", "memory", "pids", "cpus", "read_only", "gpus"):
        if (wanted := getattr(limits, name)) is not None:
            yield name, wanted, seen.get(name)
    if limits.swap is not None and not (limits.swap == 0 and seen.get("host_swap") == 0):
        yield "swap", limits.swap, seen.get("swap")
    # On cgroup v1 a container inherits a disabled killer, so its default is checked too.
    yield "oom_killer", limits.oom_killer is not False, seen.get("oom_killer")
    if limits.hide_yama:
        yield "hide_yama", True, "ptrace_scope" in seen and seen["ptrace_scope"] is None
    if limits.user is not None:
        yield "user", list(limits.user), seen.get("user")
    for name, bounds in (limits.ulimits or {}).items():
        yield f"ulimit {name}", list(bounds), seen.get("ulimits", {}).get(name)
    yield "capabilities", limits.capabilities, seen.get("capabilities")
    yield "ambient capabilities", [], seen.get("ambient", [])
    yield "seccomp", limits.seccomp is not False, seen.get("seccomp")
    # A Python without ctypes cannot try a call, which matters only if one was to be denied.
    if limits.denied_syscalls or seen.get("denied_syscalls") is not None:
        yield "denied system calls", limits.denied_syscalls, seen.get("denied_syscalls")
