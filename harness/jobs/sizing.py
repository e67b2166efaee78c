"""The search for the smallest limit under which a command is clean. Sizes are bytes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from harness.core.record import NodeRecord
from harness.core.sizes import MIB
from harness.scenario.conditions import SMALLEST_MEMORY

Sized = Literal["shm", "memory"]

FLOORS: dict[Sized, int] = {"shm": MIB, "memory": SMALLEST_MEMORY}
# Unused shm costs nothing, and its peak depends more on timing than memory's does.
HEADROOM: dict[Sized, float] = {"shm": 1.5, "memory": 1.25}
# The search ends once the size that passes is no more than this many times the one that fails.
CLOSE = 1.1

_MARGIN = 1.04
_STEADY_SECONDS = 0.2
# A peak that the samples missed altogether, and that is no larger than this, is mostly not shm's.
_NOISE = 32 * MIB
_LEAST_RECOMMENDED = 64 * MIB


class Guess(NamedTuple):
    """Where a measurement puts the need."""

    least: int
    most: int


@dataclass(frozen=True, kw_only=True)
class SizingRun:
    size: int
    passed: bool
    # Why it failed, and whether anything in its record points at the limit.
    cause: str
    at_the_limit: bool
    exit_code: int | None
    seconds: float
    log: str


@dataclass(frozen=True, kw_only=True)
class Sizing:
    """The JSON of `size`. Without an answer, the three sizes are null."""

    limit: Sized
    smallest_passing: int | None = None
    # Also null where the command passes with the least that can be tried.
    largest_failing: int | None = None
    recommended: int | None = None
    reason: str
    exit_code: int
    # Of the first run, which had all that the host could give. Memory includes shm.
    peak_shm: int
    peak_memory: int | None
    notes: tuple[str, ...] = ()
    runs: tuple[SizingRun, ...]


def guesses(limit: Sized, roomy: NodeRecord) -> list[Guess]:
    """The likeliest first."""
    if limit == "memory":
        return [Guess(roomy.peak_memory, roomy.peak_memory)] if roomy.peak_memory else []
    # A file can come and go between two samples, but not without raising the kernel's own peak.
    sampled = max((sample.memory or 0 for sample in roomy.samples), default=0)
    missed = max((roomy.peak_memory or 0) - sampled, 0)
    seen = roomy.peak_shm
    trusted = _peak_lasted(roomy) if seen else missed <= _NOISE
    return [*([Guess(seen, seen)] if trusted else []), Guess(seen, seen + missed)]


def next_size(failing: int, passing: int, guessed: Sequence[Guess], floor: int) -> int | None:
    """None once there is nothing more to learn. `failing` is 0 until a run has failed."""
    if passing <= max(floor, failing * CLOSE):
        return None
    for guess in guessed:
        low = max(_rounded(guess.least / _MARGIN), failing)
        high = min(max(_rounded(guess.most * _MARGIN), floor), passing)
        if high <= max(low, failing):
            continue  # the runs so far have refuted it
        if high <= max(low * CLOSE, floor):
            return high if high < passing else max(low, floor)
        return max(_rounded(max(math.sqrt(low * high), high / 2)), floor)
    middle = math.sqrt(failing * passing)
    too_low = failing and guessed and failing >= guessed[-1].most
    return max(_rounded(min(middle, 2 * failing) if too_low else max(middle, passing / 2)), floor)


def recommend(limit: Sized, passing: int) -> int:
    """With headroom, and rounded up to a size that someone would write."""
    wanted = max(math.ceil(passing * HEADROOM[limit]), _LEAST_RECOMMENDED)
    step = 1 << wanted.bit_length() - 3
    return -(-wanted // step) * step


def _peak_lasted(record: NodeRecord) -> bool:
    """A sample is taken only when something has moved, and once more at the end."""
    peak, samples = record.peak_shm, record.samples
    first = next(sample.seconds for sample in samples if sample.shm == peak)
    lower = (sample.seconds for sample in samples if sample.seconds > first and sample.shm < peak)
    return next(lower, math.inf) - first >= _STEADY_SECONDS


def _rounded(size: float) -> int:
    """To within 0.4%, and to whole pages."""
    step = 1 << max(int(size).bit_length() - 8, 12)
    return round(size / step) * step
