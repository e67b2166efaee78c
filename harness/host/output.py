"""Writes whatever the user gets from a command: a file, a stream or a folder."""

import errno
import fcntl
import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness.host import paths

STANDARD_OUTPUT = "-"
# Of a file that is a mount point, or whose folder takes no new name.
UNMOVABLE = frozenset({errno.EBUSY, errno.EACCES, errno.EPERM, errno.EROFS})

# macOS has /dev/fd alone.
_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(\d+)(?:/task/\d+)?)/fd/(\d{1,9})")
_MOST_LINKS = 40


def write(file: str | Path, content: str | bytes) -> None:
    """Text is UTF-8 in any locale. A stream is added to, and a file is replaced. Raises OSError."""
    file, data = str(file), content.encode() if isinstance(content, str) else content
    if file == STANDARD_OUTPUT:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    elif is_stream(file):
        # Opening a descriptor by its name would start another position in the file behind it.
        own = _own_descriptor(file)
        sys.stdout.flush()
        with open(file, "ab") if own is None else open(own, "wb", closefd=False) as stream:
            stream.write(data)
    else:
        _replace(Path(os.path.realpath(file)), data)


def append(path: Path, text: str) -> None:
    with path.open("ab") as file:
        file.write(text.encode())


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Overwrites nothing, and if it fails leaves nothing. Raises OSError."""
    with ExitStack() as undo:
        for name, data in files.items():
            path = Path(os.path.realpath(folder), name)
            for parent in reversed(path.parents):
                if not parent.exists():
                    parent.mkdir()
                    undo.callback(parent.rmdir)
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(data)
        undo.pop_all()


def is_stream(file: str) -> bool:
    """A device, a pipe or an open descriptor, whatever file lies behind that."""
    if is_standard_output(file) or _descriptor(file):
        return True
    return os.path.exists(file) and not os.path.isfile(file)


def is_standard_output(file: str) -> bool:
    """By any name: with `--junit a.xml > a.xml`, a.xml is."""
    if file == STANDARD_OUTPUT or _descriptor(file) == (os.getpid(), 1):
        return True
    try:
        found = os.stat(file)
        return os.path.samestat(found, os.fstat(1)) and not stat.S_ISCHR(found.st_mode)
    except OSError:
        return False


def is_writable(file: str) -> bool:
    if (own := _own_descriptor(file)) is not None:
        try:
            return fcntl.fcntl(own, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        except OSError:
            return False
    if os.path.isdir(file or ".") or file.endswith("/"):
        return False
    if os.access(file, os.W_OK):
        return True
    folder = os.path.dirname(os.path.realpath(file))
    return not is_stream(file) and os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """For reading a file and writing it again, while other processes do the same.

    The folder's lock covers a file that is yet to be made. The file's own covers one that is
    mounted into several containers, and NFS, which locks no folder. Neither leaves a trace.
    """
    path = Path(os.path.realpath(path))
    with ExitStack() as held:

        def lock(place: Path, mode: int) -> os.stat_result:
            descriptor = os.open(place, mode)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            return os.fstat(descriptor)

        with suppress(OSError):
            lock(path.parent, os.O_RDONLY)
        with suppress(OSError):
            while not os.path.samestat(lock(path, os.O_RDWR), path.stat()):
                pass  # the last holder replaced it
        yield


def _replace(path: Path, data: bytes) -> None:
    try:
        paths.write_atomically(path, data)
    except OSError as error:
        if error.errno not in UNMOVABLE or not path.exists():
            raise
        _overwrite(path, data)


def _overwrite(path: Path, data: bytes) -> None:
    """What lies beyond the old end goes first, so that a full disk leaves the old text whole."""
    with path.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:
            _write_all(file.fileno(), data[size:])
        except OSError:
            file.truncate(size)
            raise
        file.seek(0)
        _write_all(file.fileno(), data[:size])
        file.truncate(len(data))


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _own_descriptor(file: str) -> int | None:
    if is_standard_output(file):
        return 1
    named = _descriptor(file)
    return named[1] if named and named[0] == os.getpid() else None


def _descriptor(file: str) -> tuple[int, int] | None:
    """The process and the number, if `file` leads to a descriptor through any links."""
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(os.path.dirname(file))
        if named := _DESCRIPTOR.fullmatch(os.path.join(folder, os.path.basename(file))):
            return int(named[1] or os.getpid()), int(named[2])
        if not os.path.islink(file):
            break
        file = os.path.join(folder, os.readlink(file))
    return None
