"""All that one run left."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from harness.core.log import lines_of, plain
from harness.core.spec import Spec


class Sample(NamedTuple):
    seconds: float
    shm: int
    # What the kernel cannot reclaim without swap: everything but the page cache.
    memory: int | None


@dataclass(frozen=True)
class RankReport:
    """What one rank computed, beside the value that it had to arrive at."""

    rank: int
    result: Any
    expected: Any
    tolerance: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Record:
    spec: Spec
    # The limits as the supervisor saw them; None if it never got that far.
    readback: dict[str, Any] | None = None
    # Negative for a signal. None if the workload did not end by itself, or its end was lost.
    exit_code: int | None = None
    timed_out: bool = False
    # Whether it stood still. None if only its deadline was kept: see harness/inside/watch.py.
    stuck: bool | None = None
    # After a time-out, the Python stacks of its processes.
    stacks: str = ""
    # Why the harness lost sight of the run, if it did.
    lost: str | None = None
    seconds: float = 0.0
    oom_kills: int | None = None
    memory_limit_hits: int | None = None
    pids_limit_hits: int | None = None
    peak_memory: int | None = None
    samples: tuple[Sample, ...] = ()
    reports: tuple[RankReport, ...] = ()
    # Why a result that the workload left is not among them.
    unread_report: str | None = None
    # Of a flood, only a part: see harness/runner/capped_log.py.
    log: str = ""

    @cached_property
    def lines(self) -> list[str]:
        """The log's non-empty lines, free of NUL bytes, colour codes and carriage returns."""
        return lines_of(plain(self.log))

    @property
    def peak_shm(self) -> int:
        return max((sample.shm for sample in self.samples), default=0)
