"""Removes a runc container, however far runc had come with it, and whether or not runc lives."""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.core.errors import HostError
from harness.host import locks, paths
from harness.inside import procfs
from harness.runtimes.owner import ContainerNote
from harness.runtimes.protocol import patience

_CGROUPS = "/sys/fs/cgroup"
# For runc to write its state file, or else its container counts as stuck in the making.
_MAKING_SECONDS = 2


def bundle_of(claim: ContainerNote) -> Path:
    return claim.folder / claim.name


def rooted(runc: Sequence[str], claim: ContainerNote) -> list[str]:
    return [*runc, "--root", str(_state(claim).parent)]


@contextmanager
def sign_of_life(claim: ContainerNote) -> Iterator[int]:
    """A lock for `runc run` to inherit. runc closes it for the container, and holds it itself."""
    _lock(claim).touch()
    with _lock(claim).open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def forget(claim: ContainerNote) -> None:
    """For a container that is gone."""
    paths.remove_tree(bundle_of(claim))
    paths.remove_tree(_state(claim))
    claim.release()


def remove_abandoned(claim: ContainerNote, address: Any) -> bool:
    """`address` is runc's command. Returns whether there was anything to remove."""
    started, found = time.monotonic(), _state(claim).exists()
    while True:
        # Read first: once runc has ended, nothing new can appear behind the checks below.
        runc_lives = locks.is_held(_lock(claim))
        waited = time.monotonic() - started
        if (_state(claim) / "state.json").exists():
            _delete(address, claim)
        if (not runc_lives or waited > _MAKING_SECONDS) and _remove_cgroups(claim.name):
            found = True
        elif not runc_lives:
            forget(claim)
            return found
        if waited > patience():
            way_out = "Run `ddp-harness clean` once it ends."
            raise HostError("a container survived being killed", way_out)
        time.sleep(0.05)


def _state(claim: ContainerNote) -> Path:
    return claim.folder / "state" / claim.name


def _lock(claim: ContainerNote) -> Path:
    return bundle_of(claim) / "runc.lock"


def _delete(runc: Sequence[str], claim: ContainerNote) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):  # what it leaves, `_remove_cgroups` finds
        subprocess.run(
            [*rooted(runc, claim), "delete", "--force", claim.name],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=patience(),
            start_new_session=True,  # it freezes the cgroup for a moment, and must get to thaw it
        )


def _remove_cgroups(name: str) -> bool:
    """Whether there were any. runc makes them before the state file that `runc delete` needs.

    They are found by the container's random name, since the remover may be in another cgroup.
    """
    names = (name, f"runc-{name}.scope")
    found = [folder for folder, _, _ in os.walk(_CGROUPS) if os.path.basename(folder) in names]
    for folder in found:
        for pid in map(int, (procfs.text(f"{folder}/cgroup.procs") or "").split()):
            with suppress(OSError):
                if pid:  # 0 stands for a process in another pid namespace
                    os.kill(pid, signal.SIGKILL)
        with suppress(OSError):
            os.rmdir(folder)
    return bool(found)
