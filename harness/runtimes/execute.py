"""Runs one specification in a container, and turns what comes out into a record."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from threading import Event
from typing import Any

from harness import paths
from harness.errors import Cancelled, NoSuchCommand
from harness.inside import layout
from harness.model.record import Record, Report, Sample
from harness.model.sizes import MIB, format_size
from harness.model.spec import Spec
from harness.runtimes.filesystem import Filesystem
from harness.runtimes.protocol import Container, Runtime

# The supervisor keeps the deadline. This much later the container is killed from outside, since
# in a full cgroup whose OOM killer is off the supervisor sleeps with everything else.
GRACE_SECONDS = 5.0
MOST_OUTPUT = 64 * MIB
MOST_LINE = 64 * MIB
_CANCEL_SECONDS = 0.2
_NUMBERS = ("exit_code", "oom_kills", "memory_limit_hits", "pids_limit_hits", "peak_memory")


def execute(
    runtime: Runtime, filesystem: Filesystem, spec: Spec, cancel: Event | None = None
) -> Record:
    bootstrap = (paths.PACKAGE / "inside" / "bootstrap.py").read_text()
    lifetime = spec.deadline + GRACE_SECONDS
    seen = _Observations()
    # -S keeps the target's sitecustomize and .pth files out of the supervisor.
    command = [spec.python, "-S", "-B", "-c", bootstrap]
    with runtime.start(filesystem, spec.limits, command, lifetime) as container:
        started = time.monotonic()
        try:
            with suppress(ConnectionError):  # it has already ended, and its output says why
                container.send(_plan(spec), lifetime)
            for line in _lines(container, started + lifetime, cancel or Event()):
                seen.take(line)
                if len(seen.log) > MOST_OUTPUT:
                    raise _Flood
                if "exit_code" in seen.fields:
                    break
            else:
                seen.fields["lost"] = "the container ended before its supervisor had reported"
        except TimeoutError:
            seen.fields["timed_out"] = True
        except _Flood:
            seen.fields["lost"] = f"it was stopped after {format_size(MOST_OUTPUT)} of output"
        except OSError as error:
            seen.fields["lost"] = f"the connection to the container broke: {error}"
        seconds = round(time.monotonic() - started, 3)
    log = seen.log.decode(errors="replace")
    return Record(spec=spec, seconds=seconds, samples=tuple(seen.samples), log=log, **seen.fields)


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


class _Flood(Exception):
    pass


def _lines(container: Container, deadline: float, cancel: Event) -> Iterator[bytes]:
    unfinished = bytearray()
    while (remaining := deadline - time.monotonic()) > 0:
        if cancel.is_set():
            raise Cancelled
        try:
            piece = container.receive(min(remaining, _CANCEL_SECONDS))
        except TimeoutError:
            continue
        if not piece:
            yield bytes(unfinished)
            return
        if len(unfinished) > MOST_LINE:
            raise _Flood
        *finished, rest = piece.split(b"\n")
        for line in finished:
            yield bytes(unfinished + line)
            unfinished.clear()
        unfinished += rest
    raise TimeoutError


@dataclass
class _Observations:
    fields: dict[str, Any] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    log: bytearray = field(default_factory=bytearray)

    def take(self, line: bytes) -> None:
        """A line that is no event is from runc or from the interpreter, and belongs in the log."""
        try:
            self._take_event(json.loads(line))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            self.log += line + b"\n" if line else b""

    def _take_event(self, event: dict[str, Any]) -> None:
        kind = event["event"]
        if kind == "log":
            self.log += event["data"].encode("latin-1")
        elif kind == "sample":
            self.samples.append(Sample(*event["sample"]))
        elif kind == "limits":
            self.fields.setdefault("readback", dict(event["readback"]))
        elif kind == "stacks":
            self.fields.update(stacks=str(event["text"]), stuck=event["stuck"])
        elif kind == "end":
            reports = filter(None, map(_report, event["reports"]))
            self.fields.update(
                {name: None if event[name] is None else int(event[name]) for name in _NUMBERS},
                timed_out=event["exit_code"] is None,
                reports=tuple(sorted(reports, key=lambda report: report.rank)),
            )
        elif kind == "old-python":
            raise NoSuchCommand("the target's Python is older than 3.6", "Use a newer one.")
        else:
            raise KeyError(kind)


def _report(text: str) -> Report | None:
    """None for one that is damaged, so that its rank counts as missing."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        fields = json.loads(text, parse_constant=lambda _: None)
        tolerance = abs(float(fields["tolerance"]))
        return Report(int(fields["rank"]), fields["result"], fields["expected"], tolerance)
    return None
