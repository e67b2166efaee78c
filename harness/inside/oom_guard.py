"""Ends a job that is stuck in a full cgroup on v2, where the OOM killer has nothing to take.

On v1 such a job sleeps. On v2 it retries its page fault for ever, and the kernel writes a report to
the host's log each time. The supervisor may be stuck likewise, so a process of its own watches.
"""

import os
import signal
import time
from contextlib import suppress
from typing import Any

from harness.inside import cgroup

LOOK_SECONDS, MOST_LOOKS = 0.25, 8


class OomGuard:
    def __init__(self) -> None:
        self._shared: Any = bytearray(1)
        # Only in a container's own process 1 is "every process" no more than the job.
        if os.getpid() == 1 and cgroup.is_exempt():
            import mmap  # which a stripped Python may lack, and no other run needs

            self._shared = mmap.mmap(-1, 1)
            if os.fork() == 0:
                try:
                    self._watch()
                finally:
                    os._exit(0)

    def has_struck(self) -> bool:
        return bool(self._shared[0])

    def _watch(self) -> None:
        """Every round takes the same steps, so that the last needs no page that is not there."""
        events = os.open(cgroup.MEMORY + "events", os.O_RDONLY)
        known, failing_looks = b"0", 0
        while not self.has_struck():
            words = os.pread(events, 256, 0).split()
            failures = words[words.index(b"oom") + 1]
            known, failing_looks = failures, (failing_looks + 1) * (failures != known)
            self._shared[0] = stuck = failing_looks > MOST_LOOKS
            with suppress(OSError):  # there may be no workload just now
                os.kill(-1, signal.SIGKILL * stuck)  # all but the supervisor. 0 does nothing
            time.sleep(LOOK_SECONDS)
