"""Removes what a harness process left, once that process is gone. See `owner`."""

import sys
import time
from pathlib import Path

from harness import paths
from harness.runtimes import owner

# A container that was being created as its owner died can appear after the first sweep.
_SETTLE_SECONDS = 2


def watch(folder: str) -> None:
    orderly = sys.stdin.read()
    if not orderly:
        remove_containers(Path(folder))
        time.sleep(_SETTLE_SECONDS)
    sweep(Path(folder))


def sweep(folder: Path) -> int:
    """Returns how many containers it removed. If an engine is away, the folder stays for later."""
    removed = remove_containers(folder)
    paths.remove_tree(folder)
    return removed


def remove_containers(folder: Path) -> int:
    removed = 0
    # runc first: it cannot be unreachable.
    for runtime, address in sorted(owner.addresses(folder), reverse=True):
        if runtime == "runc":
            from harness.runtimes import runc

            removed += runc.remove_containers(address, folder)
        else:
            from harness.runtimes import docker

            removed += docker.remove_containers(address, folder.name)
    return removed
