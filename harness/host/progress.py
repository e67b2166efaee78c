"""Telling the user about work that takes a while."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from harness.inside.text import plain

Progress = Callable[[str], None]

# The silence before a heartbeat. It grows with the time gone, so that an hour fills no log.
_SHORTEST_SECONDS, _LONGEST_SECONDS, _SHARE = 5.0, 30.0, 0.2
_MOST_NAMED = 3

# Each thread's steps, from the outermost in, and when they began.
_steps: dict[int, tuple[tuple[str, float], ...]] = {}
_hushed = threading.Event()
_last_line = 0.0


def line_of(message: str) -> str:
    """A message may quote a target's log, or an engine's reply."""
    return f"ddp-harness: {plain(message)}"


def to_stderr(message: str) -> None:
    global _last_line
    _last_line = time.monotonic()
    print(line_of(message) + "\n", end="", file=sys.stderr, flush=True)  # threads must not tear it


@contextmanager
def during(step: str) -> Iterator[None]:
    """Names what the block does, for a heartbeat. It prints nothing itself."""
    outer = _steps.get(thread := threading.get_ident(), ())
    _steps[thread] = (*outer, (step, time.monotonic()))
    try:
        yield
    finally:
        _steps[thread] = outer


@contextmanager
def awaited(what: str, context: AbstractContextManager[object]) -> Iterator[None]:
    """Enters `context`, and names the wait for it."""
    with ExitStack() as held:
        with during(f"waiting for {what}"):
            held.enter_context(context)
        yield


@contextmanager
def heartbeat(doing: str) -> Iterator[None]:
    """Breaks each silence of the block with a line that says what goes on, and for how long."""
    _hushed.clear()
    thread = threading.Thread(target=_beat, args=(doing, time.monotonic()), daemon=True)
    thread.start()
    try:
        yield
    finally:
        hush()
        thread.join(1)  # it may be writing to a pipe that nobody reads


def hush() -> None:
    """The work is done. What is left may wait on a pager, which a heartbeat would write over."""
    _hushed.set()


def _beat(doing: str, start: float) -> None:
    def seconds_left() -> float:
        last = max(start, _last_line)
        silence = min(max((last - start) * _SHARE, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        return last + silence - time.monotonic()

    with suppress(OSError):  # standard error is gone, which the command finds out for itself
        while not _hushed.wait(seconds_left()):
            if seconds_left() <= 0:
                to_stderr(f"still {doing} after {_since(start)}{_named_steps()}")


def _named_steps() -> str:
    steps = [
        f"{', '.join(step for step, _ in nested)} ({_since(nested[-1][1])})"
        for nested in sorted(filter(None, _steps.copy().values()), key=len)
    ]
    if len(steps) > _MOST_NAMED:
        steps[_MOST_NAMED:] = [f"{len(steps) - _MOST_NAMED} more"]
    return f": {'; '.join(steps)}" if steps else ""


def _since(start: float) -> str:
    minutes, seconds = divmod(int(time.monotonic() - start), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
