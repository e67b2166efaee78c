"""Whose a container is, so that what a dead process left can be removed and nothing else.

A process that starts containers has a folder in the cache, holds a lock in it for as long as it
lives, and notes there how to reach each runtime that it uses. It also starts a warden, which
outlives it: closing a container's standard input ends it, but not while it sleeps in a full
cgroup, and leaves its cgroup behind if runc died too.
"""

import atexit
import itertools
import json
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from harness import locks, paths
from harness.inside import procfs

LOCK = "alive.lock"

_numbers = itertools.count(1)
# Threads that miss a `cache` together would each make a folder and a warden.
_claiming = threading.Lock()


def owners_folder() -> Path:
    return paths.cache() / "running"


def claim(runtime: str, address: object) -> tuple[str, Path]:
    """A name for a new container, and the folder of its owner, this process."""
    with _claiming:
        folder = _own_folder(owners_folder())
        note = folder / f"{runtime}.json"
        if not note.exists():
            paths.write_atomically(note, json.dumps(address))
        return f"ddp-harness-{folder.name}-{next(_numbers)}", folder


def addresses(folder: Path) -> Iterator[tuple[str, Any]]:
    for note in sorted(folder.glob("[!.]*.json")):
        if text := procfs.text(str(note)):  # the warden and `clean` may both be at work
            yield note.stem, json.loads(text)


def all_owners() -> dict[Path, bool]:
    """Each owner's folder, and whether that owner is alive."""
    with locks.locked(owners_folder() / ".lock"):
        folders = [path for path in owners_folder().iterdir() if path.is_dir()]
        return {folder: locks.is_held(folder / LOCK) for folder in folders}


@cache
def _own_folder(parent: Path) -> Path:
    folder = parent / secrets.token_hex(6)
    until_exit = ExitStack()
    with locks.locked(parent / ".lock"):  # or `clean` could see the folder before its lock
        folder.mkdir(mode=0o700)
        until_exit.enter_context(locks.locked(folder / LOCK))
    start = "import sys; sys.path[:] = sys.argv[2:]; from harness.runtimes.warden import watch"
    warden = subprocess.Popen(
        [sys.executable, "-c", f"{start}; watch(sys.argv[1])", str(folder), *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of a signal to the harness's process group
    )
    until_exit.callback(warden.communicate, b"exiting")
    atexit.register(until_exit.close)
    return folder
