"""Locks between processes. The kernel frees one when its holder dies, however it dies.

This is flock itself rather than a library, so that `env:` targets run with pytest alone.
"""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import paths


def in_cache(name: str) -> Path:
    """The lock on one piece of work in the cache."""
    return paths.cache() / "locks" / name


def cache_is_busy() -> bool:
    return any(map(is_held, in_cache("").glob("*")))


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


def is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
