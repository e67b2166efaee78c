"""Looks after a job that stands still in a full cgroup whose OOM killer is off.

A system call fails there, but a page fault in user mode waits until memory is freed, and raising
that call's error can take a page. So a little of the limit is held back, and given to the job once
it stands still. It never has more than its limit.

On v1 a job that is still stuck sleeps. On v2 it retries for ever, and the kernel writes a report to
the host's log each time, so it is ended. The supervisor may be stuck likewise, so a process of its
own watches.
"""

import os
import signal
import time
from contextlib import suppress
from typing import Any

from harness.inside import cgroup, layout

LOOK_SECONDS = 0.25
LOOKS_BEFORE_RELEASE, MOST_LOOKS = 1, 8
RESERVE_BYTES = 4 << 20


class OomGuard:
    def __init__(self) -> None:
        self._shared: Any = bytearray(1)
        # Only in a container's own process 1 is "every process" no more than the job.
        if os.getpid() == 1 and not cgroup.limits()["oom_killer"]:
            import mmap  # which a stripped Python may lack, and no other run needs

            self._shared = mmap.mmap(-1, 1)
            reserve = os.open(layout.RESERVE_FILE, os.O_WRONLY | os.O_CREAT)
            with suppress(OSError):  # a limit on memory or on file size may leave no room for it
                os.write(reserve, bytes(RESERVE_BYTES))
            if os.fork() == 0:
                try:
                    self._watch(reserve)
                finally:
                    os._exit(0)

    def has_struck(self) -> bool:
        return bool(self._shared[0])

    def _watch(self, reserve: int) -> None:
        """Every round takes the same steps, so that the last needs no page that is not there."""
        state = os.open(cgroup.MEMORY + ("events" if cgroup.V2 else "oom_control"), os.O_RDONLY)
        # v2 counts the refusals, and v1 says whether anyone is asleep.
        key = b"oom" if cgroup.V2 else b"under_oom"
        known, failing_looks, held = b"0", 0, os.fstat(reserve).st_size
        while not self.has_struck():
            words = os.pread(state, 256, 0).split()
            seen = words[words.index(key) + 1]
            failing_looks = (failing_looks + 1) * (seen != known)
            known = seen if cgroup.V2 else known
            held *= failing_looks <= LOOKS_BEFORE_RELEASE
            os.ftruncate(reserve, held)
            self._shared[0] = stuck = cgroup.V2 and failing_looks > MOST_LOOKS
            with suppress(OSError):  # there may be no workload just now
                os.kill(-1, signal.SIGKILL * stuck)  # all but the supervisor. 0 does nothing
            time.sleep(LOOK_SECONDS)
