"""Lets runs start side by side as far as their host has room, in the order in which they came.

Threads, xdist workers and other invocations are treated alike, but that another invocation is
never waited for without end.
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Lock
from weakref import WeakKeyDictionary

from harness.core.errors import Cancelled, InputError
from harness.host.progress import Progress
from harness.host.timeouts import QUEUE_TIMEOUT, queue_timeout
from harness.inside import procfs
from harness.runner import tickets
from harness.runner.claims import Claim, Room, fits
from harness.runner.tickets import Held, Seen, Ticket
from harness.runtimes.allowance import allowance
from harness.runtimes.docker import engine
from harness.runtimes.protocol import Runtime

JOBS = "DDP_HARNESS_JOBS"
QUEUE_FOLDER = "DDP_HARNESS_QUEUE_FOLDER"
_DEFAULT_JOBS = 8
_LOOK_SECONDS = 0.1
_QUIET_SECONDS = 2
# Of the threads that are cancelled together, one queues and the rest sleep. So invocations take
# turns, however many runs each has ready.
_THREADS: "WeakKeyDictionary[Event, Lock]" = WeakKeyDictionary()
# Set when a run of this process ends, so that the next need not wait for its next look.
_has_ended = Event()
# The runs that each invocation has waited for long enough, and the processes that the user has
# been told of.
_given_up: set[tuple[str, Ticket]] = set()
_told_of: set[int] = set()


def jobs() -> int:
    text = os.environ.get(JOBS) or str(_DEFAULT_JOBS)
    if text.isascii() and text.isdigit() and len(text) < 4 and int(text) > 0:
        return int(text)
    raise InputError(f"{JOBS}={text} is not valid", "Give a number from 1 to 999.")


def room_on(runtime: Runtime) -> Room:
    """An engine in a CI job's pod reports the whole node, so the job's own limits count too."""
    most = min(jobs(), runtime.most_runs or jobs())
    if runtime.is_cluster:  # its own queue decides
        return Room(sys.maxsize, jobs(), most, is_shared=False)
    memory, cpus, _ = map(min, runtime.capacity, allowance())
    return Room(int(memory), cpus, most)


@contextmanager
def admitted(
    claim: Claim, room: Room, records: Path, cancel: Event, progress: Progress = lambda _: None
) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(_has_ended.set)
        with _THREADS.setdefault(cancel, Lock()):
            mine = Ticket(_host(), _digest(records), os.getpid(), time.monotonic_ns(), claim)
            own_folder = records / ".running"
            try:
                folder = _shared_folder() if room.is_shared else own_folder
                held = stack.enter_context(tickets.held(mine, folder))
            except OSError:  # then the invocation's own runs, at least, know of each other
                held = stack.enter_context(tickets.held(mine, own_folder))
            _wait_for_turn(mine, held, room, cancel, progress)
        yield


def _shared_folder() -> Path:
    """Neither TMPDIR nor the cache, which differ between users, and which hosts may share."""
    return Path(os.environ.get(QUEUE_FOLDER) or "/tmp", "ddp-harness-queue")


def _host() -> str:
    """Those that were given different engines do not wait for each other."""
    settings = engine.settings()
    address = settings.get("DOCKER_HOST") or settings.get("DOCKER_CONTEXT", "")
    return _digest("" if address.startswith("unix:") else address)


def _digest(name: str | Path) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


def _wait_for_turn(mine: Ticket, held: Held, room: Room, cancel: Event, progress: Progress) -> None:
    since, patience = time.monotonic(), queue_timeout()
    while not cancel.is_set():
        _has_ended.clear()
        if not (ahead := _in_the_way(mine, held, room)):
            # Of two that see room at once, at least one now sees the other.
            held.mark(is_running=True)
            if not (ahead := _in_the_way(mine, held, room)):
                return
            held.mark(is_running=False)
        others = {one for one in ahead if one.invocation != mine.invocation}
        pids, waited = {one.pid for one in others}, time.monotonic() - since
        if not others:
            since = time.monotonic()
        elif waited > patience:
            progress(f"going on beside {_named(pids)} after {patience:g} s ({QUEUE_TIMEOUT})")
            _given_up.update((mine.invocation, one) for one in others)
        elif waited > _QUIET_SECONDS and not pids <= _told_of:
            progress(f"waiting for memory and cores on this host, shared with {_named(pids)}")
            _told_of.update(pids)
        _has_ended.wait(_LOOK_SECONDS)
    raise Cancelled


def _named(pids: set[int]) -> str:
    return f"another ddp-harness (process {', '.join(map(str, sorted(pids)))})"


def _in_the_way(mine: Ticket, held: Held, room: Room) -> list[Ticket]:
    """None passes one that came earlier, so small runs cannot starve a large one."""
    seen = [one for one in tickets.seen_in(held.folder) if _counts(one, mine)]
    if _is_part_of_a_run(seen, mine):
        seen = [one for one in seen if one.ticket.invocation == mine.invocation]
    running = [one.ticket for one in seen if one.is_running]
    waiting = (one.ticket for one in seen if not one.is_running)
    earlier = [one for one in waiting if (one.arrival, one.pid) < (mine.arrival, mine.pid)]
    has_room = fits(mine.claim, [one.claim for one in running], room)
    return earlier if has_room else [*running, *earlier]


def _counts(seen: Seen, mine: Ticket) -> bool:
    """A suspended invocation's containers end by their own deadlines, and it starts no more."""
    ticket = seen.ticket
    if ticket == mine or ticket.host != mine.host or (mine.invocation, ticket) in _given_up:
        return False
    return not seen.is_suspended or (seen.is_running and ticket.invocation == mine.invocation)


def _is_part_of_a_run(seen: Sequence[Seen], mine: Ticket) -> bool:
    """Then that run has claimed the room for this process, and may be waiting for it to end."""
    pids = {
        ticket.pid
        for ticket, is_running, _ in seen
        if is_running and ticket.invocation != mine.invocation
    }
    return bool(pids) and not pids.isdisjoint(_ancestors())


def _ancestors() -> Iterator[int]:
    pid = os.getppid()
    while pid:
        yield pid
        pid = int(procfs.table(f"/proc/{pid}/status").get("PPid", 0))
