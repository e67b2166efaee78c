"""What a workload asks of the harness: who it is, where it computes, and where to report."""

import io
import json
import os
import sys
import tempfile
from typing import Any, List, NoReturn

from harness.inside import layout, points

__all__ = ["backend", "device", "finish", "node", "point", "rank", "ready", "report", "world_size"]

# A stream that is collected closes its buffer, which the one that took its place may share.
_streams: List[io.TextIOWrapper] = []


def rank() -> int:
    return _first_set(0, "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")


def world_size() -> int:
    """As the launcher has it. A library that joined no job would say 1, and be right by that."""
    return _first_set(1, "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


def node() -> int:
    """The number of the node that this rank is on, from 0."""
    return _first_set(0, layout.NODE)


def device() -> str:
    """The torch device for this rank: "cpu", or "cuda:N"."""
    if os.environ.get("DDP_HARNESS_DEVICE") != "cuda":
        return "cpu"
    local_rank = _first_set(0, "LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID")
    return f"cuda:{local_rank}"


def backend() -> str:
    """The torch.distributed backend that goes with `device()`."""
    return "gloo" if device() == "cpu" else "nccl"


def ready() -> None:
    """Says that this rank has started up. Once all have, a job that stands still is stuck."""
    if os.path.isdir(layout.READY_FOLDER):
        os.makedirs(os.path.join(layout.READY_FOLDER, str(rank())), exist_ok=True)


def point(name: str) -> None:
    """If a node is to be killed, frozen or cut off at this point, waits until it has been."""
    points.wait_at(name)


def report(result: Any, *, expected: Any, tolerance: float = 1e-4) -> None:
    """Hands in this rank's result, once, beside a value that was computed independently of it.

    Both are numbers, strings, or lists and dicts of them. `tolerance` is relative, for floats.
    As JSON, those of all ranks may take 1 MiB.
    """
    fields = {"rank": rank(), "result": result, "expected": expected, "tolerance": tolerance}
    if not os.path.isdir(layout.REPORTS_FOLDER):  # run by hand, outside the harness
        print(json.dumps(fields))
        return
    with tempfile.NamedTemporaryFile("w", dir=layout.REPORTS_FOLDER, delete=False) as file:
        file.write(json.dumps(fields))


def finish() -> NoReturn:
    """Ends a torch.distributed rank, after `report`, without tearing its process group down.

    torch joins gloo's threads while holding the GIL. One that is late in freeing its last tensor
    needs the GIL for that, so on a busy host a job that has done all its work can hang for ever.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _first_set(default: int, *names: str) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), default)


def _write_whole_lines() -> None:
    """Unbuffered, Python writes an error's name and its text apart, and ranks tear each other's."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is getattr(sys, f"__{name}__"):  # not one that the workload has put there
            stream.flush()
            lines = io.TextIOWrapper(stream.buffer, "utf-8", stream.errors, line_buffering=True)
            _streams.append(lines)
            setattr(sys, name, lines)


if os.path.isdir(layout.REPORTS_FOLDER):
    _write_whole_lines()
