"""Locks between processes. The kernel frees one when its holder dies, however it dies.

This is flock itself rather than a library, so that `env:` targets run with pytest alone.
"""

import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.host import paths

_shared: dict[str, int] = {}
_sharing = threading.Lock()


def in_cache(name: str) -> Path:
    """The lock on one piece of work in the cache."""
    return paths.cache() / "locks" / name


@contextmanager
def locked(path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def share_until_exit(path: Path) -> None:
    """Says that this process uses something, which `if_free` then keeps others from removing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    with _sharing:
        earlier = _shared.get(str(path.absolute()))
        _shared[str(path.absolute())] = descriptor
    if earlier is not None:
        os.close(earlier)


@contextmanager
def if_free(path: Path) -> Iterator[bool]:
    """Whether the lock was taken. It never waits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            taken = True
        except BlockingIOError:
            taken = False
        yield taken


def is_held(path: Path) -> bool:
    """By `locked`. Two that ask at once do not see each other."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
