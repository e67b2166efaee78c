"""What lies where in the cache. Whatever has a name that is not listed here is not ours."""

import re
from pathlib import Path

from harness.host import locks, paths

_DIGEST = "[0-9a-f]{16}"


def prefixes_folder() -> Path:
    return paths.cache() / "stacks"


def downloads_folder() -> Path:
    return paths.cache() / "downloads"


def archives_folder() -> Path:
    """Packages as they were downloaded, until they are unpacked."""
    return downloads_folder() / "archives"


def packages_folder() -> Path:
    """rattler's folder of unpacked packages, to whose files a prefix's are hard links."""
    return downloads_folder() / "packages"


def index_folder() -> Path:
    return downloads_folder() / "index"


def prefixes() -> list[Path]:
    return _named(_DIGEST)


def partial_prefixes() -> list[Path]:
    return _named(rf"{_DIGEST}\.\w+\.partial")


def variant_locks() -> list[Path]:
    return _named(rf"variant-{_DIGEST}\.lock")


def pin_of(prefix: Path) -> Path:
    """While this file is there, the prefix is not evicted."""
    return prefix.with_suffix(".kept")


def lock_on(place: Path) -> Path:
    """Shared by those who use that place, and taken by one who removes it."""
    return locks.in_cache(f"use-{place.name}")


def build_lock() -> Path:
    """Builds share the unpacked packages, so they take turns, as rattler would make them."""
    return locks.in_cache("build")


def _named(pattern: str) -> list[Path]:
    return sorted(path for path in prefixes_folder().glob("*") if re.fullmatch(pattern, path.name))
