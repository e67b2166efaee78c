"""Times commands by the wall clock."""

import os
import shlex
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.host.timeouts import timeout_scale

_DEADLINE_SECONDS = 900
_GRACE_SECONDS = 20
_QUOTED_LINES = 15


class Failure(Exception):
    """Something did not end as it must, so its time is no figure."""


class Timed(NamedTuple):
    seconds: float
    output: str


def timed(
    command: Sequence[str | Path],
    folder: Path,
    *,
    env: Mapping[str, str] | None = None,
    started: Callable[[int], None] = lambda _: None,
) -> Timed:
    """Raises Failure unless it exits 0. `started` is told the process id."""
    words = [str(word) for word in command]
    start = time.monotonic()
    with subprocess.Popen(
        words,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            started(process.pid)
            output = process.communicate(timeout=_DEADLINE_SECONDS * timeout_scale())[0]
        except subprocess.TimeoutExpired as error:
            raise Failure(str(error)) from None
        finally:
            seconds = time.monotonic() - start
            _stop(process)
    if process.returncode:
        ending = "\n".join(output.splitlines()[-_QUOTED_LINES:])
        raise Failure(f"exit {process.returncode} from {shlex.join(words)}\n{ending}")
    return Timed(seconds, output)


def _stop(process: "subprocess.Popen[str]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)


def medians(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """They take turns, in an order that is reversed each round, so that a drift favours none."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for index in range(rounds):
        for name in list(contenders)[:: -1 if index % 2 else 1]:
            seconds[name].append(contenders[name]())
    return {name: statistics.median(values) for name, values in seconds.items()}
