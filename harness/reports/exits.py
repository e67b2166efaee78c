"""Turns whatever ends a command into a message and an exit code, and never a traceback."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from harness.core.errors import HarnessError, HostError, one_line
from harness.host.signals import interruptible
from harness.reports.printable import printable
from harness.reports.streams import keep_to_text

TRACEBACKS = "DDP_HARNESS_TRACEBACKS"


@contextmanager
def guarded() -> Iterator[None]:
    """For the whole of a program."""
    _settle_streams()
    if not os.environ.get(TRACEBACKS):
        threading.excepthook = lambda failed: _tell(_unexpected(failed.exc_value or Exception()))
    try:
        with interruptible():
            try:
                yield
            except SystemExit:
                sys.stdout.flush()  # a full disk or a closed pipe shows now, not as Python exits
                raise
    except (Exception, SystemExit) as raised:
        error = explained(raised)
        if isinstance(error, SystemExit):
            _exit(error.code)
        if isinstance(error, BrokenPipeError):
            _exit(128 + signal.SIGPIPE)
        known = error if isinstance(error, HarnessError) else _unexpected(error)
        if known is not error and os.environ.get(TRACEBACKS):
            traceback.print_exception(error)
        _tell(known)
        _exit(known.exit_code)


def explained(error: BaseException) -> BaseException:
    """What the host did, as a HostError or a BrokenPipeError. Any other is returned as it is."""
    # Typer and Rich answer a closed pipe with exit 1, which here would be a verdict.
    if isinstance(error, SystemExit) and isinstance(error.__context__, BrokenPipeError):
        return error.__context__
    if not isinstance(error, OSError) or isinstance(error, BrokenPipeError):
        return error
    try:
        os.getcwd()
    except FileNotFoundError:
        return HostError("the working folder has been deleted", "Change to one that exists.")
    if isinstance(error.filename, str):
        cause = f"{error.filename}: {error.strerror}"
        return HostError(cause, "Check that path's permissions, and the free disk space.")
    way_out = "Check the free disk space, also where the output is sent."
    return HostError(one_line(error.strerror or error), way_out)


def _unexpected(error: BaseException) -> HarnessError:
    last = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" at {Path(frame.filename).name}:{frame.lineno}" for frame in last)
    cause = f"unexpected {type(error).__name__}{place}: {one_line(error)}"
    return HarnessError(cause, f"This is a bug. Report it with the output of {TRACEBACKS}=1.")


def _settle_streams() -> None:
    """The number of a closed one would go to the next file opened, which would get its text."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # Read-only, so that a document which is meant for it is refused and not dropped.
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
            os.set_inheritable(number, True)
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="replace"))  # noqa: SIM115
    keep_to_text()


def _tell(error: HarnessError) -> None:
    with suppress(OSError):
        print(printable(f"error: {error.cause}\n{error.way_out}"), file=sys.stderr)


def _exit(code: str | int | None) -> NoReturn:
    """Drops what cannot be written. Python would try again, complain, and exit with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)
