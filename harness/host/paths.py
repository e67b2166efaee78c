"""Where the harness keeps things on the host."""

import errno
import os
import re
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
RECORDS_FOLDER = ".ddp-harness"
INVOCATION_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
# Within this many levels a path fits the kernel's limit, and shutil.rmtree Python's on recursion.
_DEEPEST = 12


def cache() -> Path:
    if os.path.isabs(base := os.environ.get("XDG_CACHE_HOME", "")):
        return Path(base, "ddp-harness")
    if found := home():
        return found / ".cache" / "ddp-harness"
    from harness.core.errors import HostError  # not before: every pytest loads this module

    cause = f"there is no place for the cache: HOME is not set, and uid {os.getuid()} has no home"
    raise HostError(cause, "Set HOME or XDG_CACHE_HOME to a folder that you may write to.")


def home() -> Path | None:
    """A container's user often has none."""
    found = os.path.expanduser("~")
    return None if found == "~" else Path(found)


def bundled(name: str) -> Path:
    """`scenarios` or `containers`: inside the package in a wheel, and beside it in a checkout."""
    in_wheel = PACKAGE / "bundled" / name
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / name


def new_invocation_folder(working_folder: Path) -> Path:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    return working_folder / RECORDS_FOLDER / name


def read_at_most(path: Path, mebibytes: int) -> bytes:
    """Raises OSError for more, without reading on: it may be a device, or a pipe."""
    with path.open("rb") as file:
        data = file.read((mebibytes << 20) + 1)
    if len(data) > mebibytes << 20:
        raise OSError(errno.EFBIG, f"it is larger than {mebibytes} MiB")
    return data


def write_atomically(path: Path, text: str | bytes, *, is_lasting: bool = True) -> None:
    """Readers see the old text or the new, whoever else writes, and after a power cut too.

    A file that is there keeps its mode and, as far as this user may see to that, its owner.
    One that is not lasting is of no use after a power cut, and is spared the wait for the disk.
    """
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):
                old = path.stat()
                os.fchmod(file.fileno(), old.st_mode & 0o777)
                os.fchown(file.fileno(), -1, old.st_gid)
                os.fchown(file.fileno(), old.st_uid, -1)
            file.write(text.encode() if isinstance(text, str) else text)
            file.flush()
            if is_lasting:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()
    if is_lasting:
        _sync(path.parent)


def _sync(path: Path) -> None:
    with suppress(OSError):  # some network file systems cannot sync a folder
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_tree(path: Path) -> None:
    """Removes too what a container has nested without end, or taken the permissions from."""
    pending = [(path, 0)] if not path.is_symlink() else []
    while pending:
        folder, depth = pending.pop()
        with suppress(OSError):
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                folder.chmod(stat.S_IRWXU)
            if depth > _DEEPEST:
                folder, depth = folder.rename(path / os.urandom(8).hex()), 1
            with os.scandir(folder) as entries:
                inner = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
                pending += [(Path(entry), depth + 1) for entry in inner]
    shutil.rmtree(path, ignore_errors=True)
