"""The geometry of a run's use of shm and memory over time. The page's template draws it."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.sizes import MIB, format_size
from harness.results.document import RunEntry

# The area inside the axes, whose origin is at the top left.
WIDTH = 280
HEIGHT = 84
# A limit further above the peak than this would flatten the curve, and is left off the scale.
_HEADROOM = 4


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    # An SVG path, from the origin to the last sample.
    curve: str
    top: int
    seconds: float
    limit_y: float | None
    limit_is_off_scale: bool


def plots_of(run: RunEntry) -> list[Plot]:
    shm = [(seconds, used) for seconds, used, _ in run.samples]
    memory = [(seconds, used) for seconds, _, used in run.samples if used is not None]
    series = [("/dev/shm", shm, run.shm_limit), ("Memory", memory, run.memory_limit)]
    return [_plot(name, points, limit) for name, points, limit in series if points]


def _plot(name: str, points: Sequence[tuple[float, int]], limit: int | None) -> Plot:
    peak = max(used for _, used in points)
    seconds = max(0.01, *(time for time, _ in points))
    if limit and (peak == 0 or limit <= _HEADROOM * max(peak, MIB)):
        top = max(limit, peak, 1)
        limit_y = _y(limit, top)
    else:
        top = max(MIB, 1 << (peak - 1).bit_length())
        limit_y = None
    # A sample is taken when the value moves, so each one holds until the next.
    steps = "".join(f"H{WIDTH * time / seconds:.1f}V{_y(used, top)}" for time, used in points)
    return Plot(
        name=name,
        caption=f"peak {format_size(peak)}"
        + (f" of {format_size(limit)}" if limit else ", no limit recorded"),
        curve=f"M0 {HEIGHT}{steps}",
        top=top,
        seconds=seconds,
        limit_y=limit_y,
        limit_is_off_scale=bool(limit) and limit_y is None,
    )


def _y(size: int, top: int) -> float:
    return round(HEIGHT * (1 - size / top), 1)
