"""Reading the kernel's small text files. What is absent reads as None or as empty."""

import errno
import os
import stat
import time
from typing import Any, Callable, Dict, List, Optional, TypeVar

from harness.inside.kernel import CAPABILITIES

T = TypeVar("T")


def patiently(call: Callable[..., T], *arguments: Any) -> T:
    """Waits out a full cgroup whose OOM killer is off, where any system call can lack memory."""
    while True:
        try:
            return call(*arguments)
        except OSError as error:
            if error.errno not in (errno.ENOMEM, errno.EFAULT):
                raise
            time.sleep(0.01)


def text(path: str) -> Optional[str]:
    def read() -> bytes:
        with open(path, "rb") as file:
            return file.read()

    try:
        return patiently(read).decode("utf-8", "replace").strip()
    except OSError:
        return None


def head(path: str, most: int) -> Optional[bytes]:
    """Of a file that the workload made. None for a link, a FIFO or a device, which may not end."""

    def read() -> Optional[bytes]:
        found = os.lstat(path)
        if not stat.S_ISREG(found.st_mode):
            return None
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(min(found.st_size, most))

    try:
        return patiently(read)
    except OSError:
        return None


def number(path: str) -> Optional[int]:
    """None too for "no limit", which cgroups spell as "max", -1 or a number near 2**63."""
    value = text(path)
    return int(value) if value and value.isdigit() and int(value) < 2**62 else None


def table(path: str) -> Dict[str, str]:
    """The first two columns of a file such as memory.stat or /proc/self/status."""
    rows = (line.split() for line in (text(path) or "").splitlines())
    return {row[0].rstrip(":"): row[1] for row in rows if len(row) > 1}


def host_bytes(name: str) -> int:
    return int(table("/proc/meminfo").get(name, 0)) * 1024


def capabilities(kind: str) -> List[str]:
    """This process's capabilities of one kind, such as "CapEff"."""
    mask = int(table("/proc/self/status").get(kind, "0"), 16)
    bits = (bit for bit in range(mask.bit_length()) if mask >> bit & 1)
    return sorted(CAPABILITIES[bit] if bit < len(CAPABILITIES) else str(bit) for bit in bits)
