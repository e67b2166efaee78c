"""A file for each run that is waiting or under way, in a folder that every user can read.

Its name says what the run takes, and it is empty while the run waits. Its holder locks it, so it
lapses when that dies, and keeps touching it, so it shows when that is suspended. Nothing here
waits for a lock, since whoever has one may never go on.
"""

import fcntl
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from harness.runner.claims import Claim

SILENT_SECONDS = 10
_TOUCH_SECONDS = 1
_NAME = re.compile(r"(\w+)-(\w+)-(\d+)-(\d+)-(\d+)-(\d+)-([01])\.claim", re.ASCII)


class Ticket(NamedTuple):
    # Of the machine that the run is on, and of the invocation. Both are digests.
    host: str
    invocation: str
    pid: int
    arrival: int
    claim: Claim

    @property
    def name(self) -> str:
        return "{}-{}-{}-{}-{}-{}-{:d}.claim".format(*self[:-1], *self.claim)


class Seen(NamedTuple):
    ticket: Ticket
    is_running: bool
    is_suspended: bool


class Held(NamedTuple):
    folder: Path
    descriptor: int

    def mark(self, *, is_running: bool) -> None:
        os.ftruncate(self.descriptor, is_running)


@contextmanager
def held(ticket: Ticket, folder: Path) -> Iterator[Held]:
    """The last to leave takes the folder away."""
    with ExitStack() as undo:
        undo.callback(_remove, folder / ticket.name)
        # Under its own name it must be locked already, or it would pass for a dead run's.
        draft = folder / f"{ticket.name}.new"
        descriptor = _created(draft)
        undo.callback(os.close, descriptor)
        undo.callback(draft.unlink, missing_ok=True)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.fchmod(descriptor, 0o644)
        draft.rename(folder / ticket.name)
        ended = Event()
        toucher = Thread(target=_keep_touching, args=(descriptor, ended), daemon=True)
        toucher.start()
        undo.callback(toucher.join)
        undo.callback(ended.set)
        yield Held(folder, descriptor)


def seen_in(folder: Path) -> Iterator[Seen]:
    """Those whose holders live. Anyone may have put anything there."""
    for path in folder.glob("*.claim"):
        if match := _NAME.fullmatch(path.name):
            pid, arrival, memory, ranks, alone = map(int, match.groups()[2:])
            ticket = Ticket(match[1], match[2], pid, arrival, Claim(memory, ranks, bool(alone)))
            if status := _status_if_locked(path):
                silence = abs(time.time() - status.st_mtime)
                yield Seen(ticket, status.st_size > 0, silence > SILENT_SECONDS)


def _created(path: Path) -> int:
    path.parent.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with suppress(FileExistsError):
            path.parent.mkdir()
            with suppress(FileNotFoundError):
                path.parent.chmod(stat.S_ISVTX | 0o777)
        if path.parent.is_symlink():
            raise NotADirectoryError(path.parent)
        with suppress(FileNotFoundError):  # the last to leave has just removed the folder
            return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)


def _keep_touching(descriptor: int, ended: Event) -> None:
    while not ended.wait(_TOUCH_SECONDS):
        with suppress(OSError):
            os.utime(descriptor)


def _status_if_locked(path: Path) -> os.stat_result | None:
    with suppress(OSError), ExitStack() as undo:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        undo.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return os.fstat(descriptor)
        path.unlink()  # another user's stays, and counts for nothing
    return None


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
        path.parent.rmdir()
