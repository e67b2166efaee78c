"""Keeps the records' folder within its limits, by removing the oldest ended invocations."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import HostError, InputError
from harness.core.sizes import GIB
from harness.host import disk, locks, paths
from harness.host.disk import Freed

SIZE_LIMIT = "DDP_HARNESS_RECORDS_LIMIT"
COUNT_LIMIT = "DDP_HARNESS_RECORDS_KEPT"
# Shared by an invocation's processes. Once they are gone it holds the folder's size, so that a
# folder is measured only once.
_ALIVE = ".alive"


@dataclass(frozen=True)
class Bounds:
    """On the earlier invocations. The current one does not count."""

    size: int
    count: int


def bounds() -> Bounds:
    count = os.environ.get(COUNT_LIMIT) or "100"
    if not (count.isascii() and count.isdigit() and len(count) < 10):
        raise InputError(f"{COUNT_LIMIT}={count} is not valid", "Give a whole number, such as 20.")
    return Bounds(disk.limit(SIZE_LIMIT, GIB), int(count))


def begin(invocation: Path, within: Bounds) -> None:
    """Makes the folder, which is safe until this process exits, and makes room for it."""
    with _guarded(invocation.parent):
        locks.share_until_exit(invocation / _ALIVE)
        (invocation / _ALIVE).write_text("")
        count = size = 0
        for folder in reversed(disk.oldest_first(_ended(invocation.parent))):
            with suppress(OSError, HostError):  # another user's
                count, size = count + 1, size + _size(folder)
                if count > within.count or size > within.size:
                    disk.remove(folder.name, folder)


def remove_ended(records: Path) -> list[Freed]:
    with _guarded(records):
        ended = list(_ended(records))
        return (
            [disk.remove(f"the records of {len(ended)} earlier command(s)", *ended)]
            if ended
            else []
        )


def invocations(records: Path) -> list[Path]:
    named = (path for path in records.iterdir() if paths.INVOCATION_NAME.fullmatch(path.name))
    return [path for path in named if path.is_dir() and not path.is_symlink()]


@contextmanager
def _guarded(records: Path) -> Iterator[None]:
    """No invocation begins meanwhile. The file that is locked is one that is needed anyway."""
    ignored = records / ".gitignore"
    with locks.locked(ignored):
        if not ignored.stat().st_size:
            ignored.write_text("*\n")
        yield


def _ended(records: Path) -> Iterator[Path]:
    for folder in invocations(records):
        if not (folder / _ALIVE).exists():
            yield folder
            continue
        with suppress(PermissionError), locks.if_free(folder / _ALIVE) as free:
            if free:
                yield folder


def _size(folder: Path) -> int:
    with suppress(OSError, ValueError):
        return int((folder / _ALIVE).read_text())
    size = disk.usage(folder)
    with suppress(OSError), (folder / _ALIVE).open("r+") as note:  # a new file would renew it
        note.write(str(size))
    return size
