"""The container's own cgroup, v1 or v2. What it does not offer reads as None."""

import os
from typing import Any, Dict, Optional, Tuple

from harness.inside.kernel import OOM_EXEMPT
from harness.inside.procfs import number, table, text

ROOT = "/sys/fs/cgroup/"
V2 = os.path.exists(ROOT + "cgroup.controllers")
# The kernel charges a cgroup up to 64 pages at a time.
_LARGEST_CHARGE = 256 << 10
MEMORY = ROOT + ("memory." if V2 else "memory/memory.")


def limits() -> Dict[str, Any]:
    if V2:
        memory, swap = number(MEMORY + "max"), number(MEMORY + "swap.max")
        quota, period = (text(ROOT + "cpu.max") or "max 1").split()
    else:
        memory, both = number(MEMORY + "limit_in_bytes"), number(MEMORY + "memsw.limit_in_bytes")
        swap = None if memory is None or both is None else both - memory
        quota = text(ROOT + "cpu/cpu.cfs_quota_us") or "-1"
        period = text(ROOT + "cpu/cpu.cfs_period_us") or "1"
    switched_off = table(MEMORY + "oom_control").get("oom_kill_disable") == "1"
    return {
        "memory": memory,
        "swap": swap,
        "oom_killer": not (is_exempt() or switched_off),
        "pids": number(ROOT + ("pids.max" if V2 else "pids/pids.max")),
        "cpus": int(quota) / int(period) if quota.isdigit() else None,
    }


def is_exempt() -> bool:
    """v2 has no switch for the OOM killer. Instead it is left no process that it may take."""
    return V2 and text("/proc/self/oom_score_adj") == str(OOM_EXEMPT)


def usage() -> Optional[Tuple[int, int]]:
    """The bytes that cannot be reclaimed without swap, and those of the page cache, which can."""
    total = number(MEMORY + ("current" if V2 else "usage_in_bytes"))
    if total is None:
        return None
    stat = table(MEMORY + "stat")
    cache = int(stat.get("active_file", 0)) + int(stat.get("inactive_file", 0))
    return max(total - cache, 0), cache


def peak_with_cache() -> Optional[int]:
    return number(MEMORY + ("peak" if V2 else "max_usage_in_bytes"))


def oom_kills() -> Optional[int]:
    kills = table(MEMORY + ("events" if V2 else "oom_control")).get("oom_kill")
    return None if kills is None else int(kills)


def pids_limit_hits() -> Optional[int]:
    hits = table(ROOT + ("pids.events" if V2 else "pids/pids.events")).get("max")
    return None if hits is None else int(hits)


def peak_pids() -> Optional[int]:
    return number(ROOT + ("pids.peak" if V2 else "pids/pids.peak"))


def memory_limit_hits() -> Optional[int]:
    if V2:
        hits = table(MEMORY + "events").get("max")
        return None if hits is None else int(hits)
    # With swap off the two limits are equal, and either counter may take the hit.
    counts = [number(MEMORY + name) for name in ("failcnt", "memsw.failcnt")]
    if counts[0] is None:
        return None
    # Some kernels leave memsw.failcnt at 0. Their peak still shows that the limit was reached.
    return sum(count or 0 for count in counts) or int(any(map(_was_reached, ("", "memsw."))))


def _was_reached(kind: str) -> bool:
    peak, limit = (
        number(MEMORY + kind + name) for name in ("max_usage_in_bytes", "limit_in_bytes")
    )
    return peak is not None and limit is not None and limit - peak < _LARGEST_CHARGE
