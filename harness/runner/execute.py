"""Runs one specification in a container, and turns what comes out into a record."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from threading import Event
from typing import Any

from harness.core.errors import Cancelled
from harness.core.record import Record
from harness.core.spec import Spec
from harness.host import paths
from harness.inside import layout
from harness.runner.events import Events
from harness.runtimes.filesystem import Filesystem
from harness.runtimes.protocol import Container, Runtime

# The supervisor keeps the deadline. This much later the container is killed from outside, since
# in a full cgroup whose OOM killer is off the supervisor sleeps with everything else.
GRACE_SECONDS = 5.0
_CANCEL_SECONDS = 0.2
_LAST_LOOK_SECONDS = 0.2


def execute(
    runtime: Runtime,
    filesystem: Filesystem,
    spec: Spec,
    cancel: Event | None = None,
    watched: Iterable[re.Pattern[str]] = (),
) -> Record:
    """A line that one of `watched` matches is kept, however much else the run prints."""
    bootstrap = (paths.PACKAGE / "inside" / "bootstrap.py").read_text()
    lifetime = spec.deadline + GRACE_SECONDS
    events = Events(watched)
    ending: dict[str, Any] = {}
    # -S keeps the target's sitecustomize and .pth files out of the supervisor.
    command = [spec.python, "-S", "-B", "-c", bootstrap]
    with runtime.start(filesystem, spec.limits, command, lifetime) as container:
        started = time.monotonic()
        try:
            with suppress(ConnectionError):  # it has already ended, and its output says why
                container.send(_plan(spec), lifetime)
            for piece in _pieces(container, started + lifetime, cancel or Event()):
                events.take(piece)
                if events.has_ended:
                    break
            else:
                ending["lost"] = "the container ended before its supervisor had reported"
        except TimeoutError:
            ending["timed_out"] = True
        except OSError as error:
            ending["lost"] = f"the connection to the container broke: {error}"
        seconds = round(time.monotonic() - started, 3)
    return events.record(spec, seconds, **ending)


def _plan(spec: Spec) -> bytes:
    workload = {f"{layout.WORKLOAD_FOLDER}/{name}": text for name, text in spec.files.items()}
    plan = {
        "files": {**_library(), **workload},
        "library": layout.LIBRARY_FOLDER,
        "command": spec.command,
        "unset": spec.unset,
        "default_env": spec.default_env,
        "env": spec.env,
        "ranks": spec.ranks,
        "patience": spec.patience,
        "deadline": spec.deadline,
        "last_deadline": spec.deadline + GRACE_SECONDS + 1,
        "core_dumps": "core" in (spec.limits.ulimits or {}),
    }
    return json.dumps(plan).encode() + b"\n"


@cache
def _library() -> dict[str, str]:
    package = f"{layout.LIBRARY_FOLDER}/harness"
    modules = (paths.PACKAGE / "inside").glob("*.py")
    files = {f"{package}/inside/{module.name}": module.read_text() for module in modules}
    files[f"{layout.LIBRARY_FOLDER}/sitecustomize.py"] = files[f"{package}/inside/sitecustomize.py"]
    return {f"{package}/__init__.py": "", **files}


def _pieces(container: Container, deadline: float, cancel: Event) -> Iterator[bytes]:
    for remaining in _time_left(deadline):
        if cancel.is_set():
            raise Cancelled
        try:
            piece = container.receive(min(remaining, _CANCEL_SECONDS))
        except TimeoutError:
            continue
        if not piece:
            return
        yield piece
    raise TimeoutError


def _time_left(deadline: float) -> Iterator[float]:
    """Then a last moment: a run that ended while this process was suspended has not timed out."""
    while (remaining := deadline - time.monotonic()) > 0:
        yield remaining
    deadline = time.monotonic() + _LAST_LOOK_SECONDS
    while (remaining := deadline - time.monotonic()) > 0:
        yield remaining
