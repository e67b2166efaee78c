"""Holds a rank at a named point of the workload, until what is to happen there has happened.

The supervisor locks a file for each such point. A rank writes to it, and then waits for the lock.
"""

import fcntl
import os
from typing import List

from harness.inside import layout


def wait_at(name: str) -> None:
    path = os.path.join(layout.POINTS_FOLDER, name)
    if os.path.isfile(path):
        with open(path, "ab", buffering=0) as file:
            file.write(b".")
            fcntl.flock(file, fcntl.LOCK_SH)


class Points:
    def __init__(self, names: List[str]) -> None:
        self._files = {}
        self._unreached = list(names)
        for name in names:
            path = os.path.join(layout.POINTS_FOLDER, name)
            self._files[name] = os.open(path, os.O_WRONLY | os.O_CREAT)
            fcntl.flock(self._files[name], fcntl.LOCK_EX)

    def newly_reached(self) -> List[str]:
        reached = [name for name in self._unreached if os.fstat(self._files[name]).st_size]
        self._unreached = [name for name in self._unreached if name not in reached]
        return reached

    def release(self, name: str) -> None:
        fcntl.flock(self._files[name], fcntl.LOCK_UN)
