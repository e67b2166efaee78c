"""Makes every request to stop unwind the command as Ctrl-C does, so that its results are kept."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

# `timeout`, make and CI runners signal the process and then its group. That is one request.
_ECHO_SECONDS = 1.0


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(f"interrupted by {signal.Signals(number).name}")


@contextmanager
def interruptible() -> Iterator[None]:
    """After a signal the exit code is 128 and its number, whatever the block made of it."""
    received: list[tuple[int, float]] = []

    def interrupt(number: int, _: object) -> None:
        if not received or time.monotonic() - received[-1][1] > _ECHO_SECONDS:
            received.append((number, time.monotonic()))
            raise Interrupted(number)

    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [one for one in stops if signal.getsignal(one) != signal.SIG_IGN]  # as under nohup
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        if received:  # the handlers stay, so that an echo does not cut the exit short
            sys.exit(128 + received[0][0])
        for number, handler in before.items():
            signal.signal(number, handler)
