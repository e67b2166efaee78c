"""All that a container takes from the kernel and the process that start it."""

import os
import resource
from contextlib import suppress

from harness.inside import procfs
from harness.inside.kernel import ULIMITS, YAMA_FOLDER

_OF_THE_PROCESS = ("Uid", "Gid", "Groups", "CapEff", "CapBnd", "Seccomp", "Seccomp_filters")


def state() -> str | None:
    """It changes whenever a container's read-back could. None where that cannot be known."""
    with suppress(OSError):
        status = procfs.table("/proc/self/status")
        parts = [
            procfs.text("/proc/sys/kernel/random/boot_id"),
            procfs.text(f"{YAMA_FOLDER}/ptrace_scope"),
            procfs.host_bytes("SwapTotal"),
            os.readlink("/proc/self/ns/user"),
            [resource.getrlimit(number) for number in range(len(ULIMITS))],
            [status.get(name) for name in _OF_THE_PROCESS],
        ]
        return repr(parts) if parts[0] else None
    return None
