"""Installs a lock into the cache once, safely when interrupted or asked for twice at once."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import locks, paths
from harness.conda.lock import Lock
from harness.errors import HostError
from harness.model.sizes import format_size
from harness.progress import Progress


def prefixes_folder() -> Path:
    return paths.cache() / "stacks"


def downloads_folder() -> Path:
    return paths.cache() / "downloads"


def prefix_of(lock: Lock) -> Path:
    return prefixes_folder() / lock.digest[:16]


def ensure_installed(
    lock: Lock,
    name: str,
    progress: Progress,
    *,
    used_at: str | None = None,
    finish: Callable[[Path], None] = lambda _: None,
) -> None:
    """A prefix gets its final name only when whole, so its existence is all there is to check.

    `used_at` is its path in a container, which the installer has to write into files.
    """
    prefix = prefix_of(lock)
    if prefix.exists():
        return
    with locks.locked(
        _lock_file(prefix), lambda: progress(f"waiting for another process to build {name}")
    ):
        if prefix.exists():
            return
        try:
            from harness.conda.channel import install
        except ImportError:
            raise HostError(
                "py-rattler is not installed", "Run `pip install py-rattler`."
            ) from None
        size = format_size(sum(package.size for package in lock.packages))
        progress(f"building {name} (once): {len(lock.packages)} packages, {size}")
        partial = prefix.with_suffix(".partial")
        paths.remove_tree(partial)
        umask = os.umask(0o022)  # a container's user need not be this one
        try:
            partial.mkdir(parents=True)
            install(lock, partial, used_at or str(prefix), progress)
            finish(partial)
            partial.rename(prefix)
        finally:
            os.umask(umask)


def abandoned_builds() -> Iterator[Path]:
    """Each is locked until the next is asked for, so that no build starts in it meanwhile."""
    for partial in sorted(prefixes_folder().glob("*.partial")):
        if not locks.is_held(_lock_file(partial)):
            with locks.locked(_lock_file(partial)):
                yield partial


def _lock_file(prefix: Path) -> Path:
    return locks.in_cache(f"build-{prefix.stem}")
