"""Lets the runs of one invocation start side by side, as far as their host has room.

Each run holds a lock on a file that states its claim, so threads and xdist workers are treated
alike, and the claim of one that dies lapses with it.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event

from harness import locks
from harness.errors import Cancelled, InputError
from harness.model.claims import Claim, Room, fits
from harness.runtimes import engine
from harness.runtimes.allowance import allowance
from harness.runtimes.protocol import Runtime

JOBS = "DDP_HARNESS_JOBS"
_DEFAULT_JOBS = 8
_LOOK_SECONDS = 0.02


def jobs() -> int:
    text = os.environ.get(JOBS) or str(_DEFAULT_JOBS)
    if text.isascii() and text.isdigit() and len(text) < 4 and int(text) > 0:
        return int(text)
    raise InputError(f"{JOBS}={text} is not valid", "Give a number from 1 to 999.")


def room_on(runtime: Runtime) -> Room:
    """An engine in a CI job's pod reports the whole node, so the job's own limits count too."""
    memory, cpus = allowance()
    return Room(int(min(runtime.host_memory, memory)), min(runtime.host_cpus, cpus), jobs())


@contextmanager
def admitted(claim: Claim, room: Room, records: Path, cancel: Event) -> Iterator[None]:
    # Workers that were given different engines do not wait for each other.
    host = hashlib.sha256(repr(engine.settings()).encode()).hexdigest()[:12]
    folder = records / ".running" / host
    ticket = folder / f"{secrets.token_hex(6)}.json"
    with ExitStack() as held:
        # Whoever is next keeps the door while it waits, so small runs cannot starve a large one.
        with locks.locked(folder / "door"):
            while not cancel.is_set() and not fits(claim, _running(folder), room):
                cancel.wait(_LOOK_SECONDS)
            if cancel.is_set():
                raise Cancelled
            held.enter_context(locks.locked(ticket))
            ticket.write_text(json.dumps(claim))
        yield


def _running(folder: Path) -> list[Claim]:
    claims = []
    for ticket in folder.glob("*.json"):
        if locks.is_held(ticket):
            claims.append(Claim(*json.loads(ticket.read_text())))
        else:
            ticket.unlink()
    return claims
