"""Finds runc, and fetches it on first use."""

import os
import platform
import shutil
import sys
from pathlib import Path

from harness.conda.lock import Lock, read_lock
from harness.conda.prefix import ensure_installed, prefix_of
from harness.core.errors import HostError, Unsupported
from harness.host.paths import bundled
from harness.host.progress import Progress

OVERRIDE = "DDP_HARNESS_RUNC"


def runc_lock() -> Lock:
    return read_lock(bundled("containers") / "runc.lock")


def find_runc(progress: Progress) -> Path:
    """The locked release is preferred, so that hosts behave alike; PATH serves where it cannot."""
    if sys.platform != "linux":
        raise Unsupported("runc needs Linux", "Start a Docker engine, which --runtime auto takes.")
    if override := os.environ.get(OVERRIDE):
        if not (found := shutil.which(override)):
            raise Unsupported(f"{OVERRIDE}={override} is not a program", "Correct it, or unset it.")
        return Path(found).absolute()
    try:
        if platform.machine() != "x86_64":
            raise HostError("it is locked for x86_64 only", "")
        lock = runc_lock()
        ensure_installed(lock, "runc", progress)
        return prefix_of(lock) / "bin" / "runc"
    except HostError as error:
        if on_path := shutil.which("runc"):
            return Path(on_path)
        way_out = f"Put runc 1.1 or later on PATH, or name it in {OVERRIDE}."
        raise Unsupported(f"runc could not be fetched: {error.cause}", way_out) from None
