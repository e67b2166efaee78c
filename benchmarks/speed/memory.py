"""The peak memory of a process and its descendants, leaving out those in containers."""

import os
import threading
from collections import defaultdict

from harness.inside import procfs

_SAMPLE_SECONDS = 0.2


class MemoryWatch:
    """Adds up each living process's own peak, so a spike between two samples still counts."""

    def __init__(self) -> None:
        self.peak = 0
        self._ended = threading.Event()

    def start(self, pid: int) -> None:
        threading.Thread(target=self._watch, args=[pid], daemon=True).start()

    def close(self) -> None:
        self._ended.set()

    def _watch(self, root: int) -> None:
        before = {root}
        while not self._ended.wait(_SAMPLE_SECONDS):
            now = set(_family(root))
            # From its second sighting: until its exec, a child shows all its parent's memory.
            self.peak = max(self.peak, sum(map(_peak_resident, now & before)))
            before = now


def _family(root: int) -> list[int]:
    children = defaultdict(list)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if stat := procfs.text(f"/proc/{pid}/stat"):
            children[int(stat.rpartition(")")[2].split()[1])].append(int(pid))
    family = [root]
    for member in family:
        family += filter(_is_outside_containers, children[member])
    return family


def _is_outside_containers(pid: int) -> bool:
    try:
        return os.path.samefile(f"/proc/{pid}/ns/pid", "/proc/self/ns/pid")
    except OSError:  # it has just ended, or is another user's
        return False


def _peak_resident(pid: int) -> int:
    return int(procfs.table(f"/proc/{pid}/status").get("VmHWM", 0)) << 10
