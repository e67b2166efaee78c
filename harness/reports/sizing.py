"""The result of `size`, as plain text."""

from collections.abc import Iterator

from harness import profiles
from harness.core.sizes import format_size, write_size
from harness.jobs.sizing import Sizing
from harness.profiles.profile import Change, Inexpressible, Profile
from harness.reports.explanation import edit_lines
from harness.reports.printable import printable

_DOCKER_OPTIONS = {"shm": "--shm-size", "memory": "--memory"}
_CAUSE_WIDTH = 160


def describe(found: Sizing, profile: Profile | None) -> str:
    lines = [
        f"  {format_size(run.size):>10}  {'passed' if run.passed else 'failed'}  "
        f"{run.seconds:5.1f}s  {run.cause:.{_CAUSE_WIDTH}}".rstrip()
        for run in found.runs
    ]
    lines += [found.reason, *_recommendation(found, profile)]
    return printable("\n".join([*lines, *(f"note: {note}" for note in found.notes)]))


def _recommendation(found: Sizing, profile: Profile | None) -> Iterator[str]:
    if not (size := found.recommended):
        return
    memory = format_size(found.peak_memory) if found.peak_memory else "an unknown amount"
    yield f"peaks: {format_size(found.peak_shm)} of shm; {memory} of memory, which includes shm"
    yield f"recommended, with headroom: {_DOCKER_OPTIONS[found.limit]}={write_size(size)}"
    if profile is None:
        return
    own = getattr(profile, found.limit)
    if not isinstance(own, int) or own >= size:
        has = format_size(own) if isinstance(own, int) else "no limit"
        yield f"{profile.path} gives it {has}, and needs no change"
        return
    change = Change(shm=size) if found.limit == "shm" else Change(memory=size)
    try:
        yield from edit_lines(profiles.write_change(profile, change))
    except Inexpressible as refusal:
        yield f"{profile.path} cannot express it: {refusal}"
