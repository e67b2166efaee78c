"""How much of the disk a folder takes, what removing it frees, and the limits on that."""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HostError, one_line
from harness.core.sizes import format_size, parse_size
from harness.host import paths

_BLOCK = 512  # st_blocks' unit everywhere


class Freed(NamedTuple):
    what: str
    size: int

    def __str__(self) -> str:
        return f"removed {self.what}, freeing {format_size(self.size)}"


def limit(setting: str, default: int) -> int:
    return parse_size(os.environ.get(setting) or default, setting)


def usage(*folders: Path) -> int:
    """As `du` counts: blocks, and a file with several names once."""
    blocks = {entry.st_ino: entry.st_blocks for folder in folders for entry in _below(folder)}
    return sum(blocks.values()) * _BLOCK


def remove(what: str, *places: Path) -> Freed:
    """A file that has a hard link elsewhere frees nothing. A symbolic link is not followed."""
    blocks = 0
    names: Counter[int] = Counter()
    for entry in (entry for place in places for entry in _below(place)):
        names[entry.st_ino] += 1
        if stat.S_ISDIR(entry.st_mode) or names[entry.st_ino] == entry.st_nlink:
            blocks += entry.st_blocks
    for place in places:
        if place.is_dir() and not place.is_symlink():
            paths.remove_tree(place)
        else:
            place.unlink(missing_ok=True)
        if os.path.lexists(place):
            raise HostError(f"{place} cannot be removed", "Check who owns the files in it.")
    return Freed(what, blocks * _BLOCK)


def last_use(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except FileNotFoundError:
        return 0


def note_use(path: Path) -> None:
    with suppress(OSError):  # it may be another user's
        os.utime(path)


def oldest_first(places: Iterable[Path]) -> list[Path]:
    return sorted(places, key=lambda place: (last_use(place), place))


@contextmanager
def writing(what: str, folder: Path, way_out: str) -> Iterator[None]:
    """A full or forbidden disk says nothing about the target."""
    try:
        yield
    except OSError as error:
        cause = f"{what} cannot be written to {folder}: {one_line(error.strerror or error)}"
        raise HostError(cause, way_out) from None


@contextmanager
def writing_to_cache(what: str) -> Iterator[None]:
    way_out = "Make room (`ddp-harness clean --stacks`), or point XDG_CACHE_HOME at another folder."
    with writing(what, paths.cache(), way_out):
        yield


def _below(place: Path) -> Iterator[os.stat_result]:
    waiting = [str(place)]
    while waiting:
        path = waiting.pop()
        with suppress(OSError):  # another process may be at work in it
            entry = os.lstat(path)
            yield entry
            if stat.S_ISDIR(entry.st_mode):
                waiting += [f"{path}/{name}" for name in os.listdir(path)]
