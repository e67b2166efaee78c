"""The size of each file that a prefix had when it was built, by which damage to it shows.

Sizes survive a copy to another disk or a CI cache, as times and inodes do not, and comparing them
takes under a tenth of a second.
"""

import json
import os
import re
import stat
from pathlib import Path

from harness.host import paths

NAME = ".manifest.json"
# Most of a stack's files, and no run opens them.
_UNREAD = re.compile(r"/(include|tests|share/(doc|info|locale|man|terminfo|zoneinfo))/")
_LINK = -1


def seal(prefix: Path) -> None:
    """Also opens it to all, whatever the umask: a container's user need not be this one."""
    sizes: dict[str, dict[str, int]] = {}
    for parent, folders, files in os.walk(prefix):
        os.chmod(parent, 0o755)
        entries = {name: os.lstat(f"{parent}/{name}") for name in (*folders, *files)}
        for name, entry in entries.items():
            wanted = entry.st_mode | (0o555 if entry.st_mode & stat.S_IXUSR else 0o444)
            if stat.S_ISREG(entry.st_mode) and wanted != entry.st_mode:
                os.chmod(f"{parent}/{name}", wanted)
        folder = Path(parent).relative_to(prefix)
        if not _UNREAD.search(f"/{folder}/"):
            sizes[str(folder)] = {
                name: _size(entry)
                for name, entry in entries.items()
                if not stat.S_ISDIR(entry.st_mode) and name != NAME
            }
    paths.write_atomically(prefix / NAME, json.dumps(sizes, separators=(",", ":")))
    (prefix / NAME).chmod(0o644)


def damage(prefix: Path) -> str | None:
    """The first thing that is wrong. Files that were added since do not count."""
    try:
        folders = dict(json.loads((prefix / NAME).read_bytes()))
    except (OSError, ValueError, TypeError):
        return "its list of files cannot be read"
    for folder, sizes in folders.items():
        if sizes and (found := _damage_in(prefix, folder, sizes)):
            return found
    return None


def _damage_in(prefix: Path, folder: str, sizes: dict[str, int]) -> str | None:
    try:
        descriptor = os.open(f"{prefix}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return f"{folder} is missing"
    try:
        for name, size in sizes.items():
            if _size(os.lstat(name, dir_fd=descriptor)) != size:
                return f"{folder}/{name} has changed"
    except OSError:
        return f"{folder}/{name} is missing"
    finally:
        os.close(descriptor)
    return None


def _size(entry: os.stat_result) -> int:
    return entry.st_size if stat.S_ISREG(entry.st_mode) else _LINK
