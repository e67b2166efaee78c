"""As much of a record as a report shows."""

import re
from collections.abc import Sequence

from harness.core.record import Record, Sample
from harness.diagnosis.outcome import Finding, Outcome
from harness.results.document import RunEntry
from harness.scenario.cases import Case

_LINE_WIDTH = 400
_LAST_LINES = 7
_SCAFFOLDING = re.compile(
    r"[-=~^*]+|.*Traceback \(most recent call last\):|.*(the following|another) exception.*:"
)
_SAMPLE_GROUPS = 40


def run_of(case: Case, record: Record, finding: Finding, log: str) -> RunEntry:
    return RunEntry(
        case=str(case),
        outcome=finding.outcome,
        detail=_clipped(finding.detail),
        exit_code=record.exit_code,
        seconds=record.seconds,
        log=log,
        lines=() if finding.outcome == Outcome.CLEAN else telling_lines(record, finding.detail),
        shm_limit=record.spec.limits.shm,
        memory_limit=record.spec.limits.memory,
        samples=thinned(record.samples),
    )


def telling_lines(record: Record, detail: str) -> tuple[str, ...]:
    """The line that `detail` quotes with its neighbours, or else the end of the log."""
    lines = [line for line in record.lines if not _is_scaffolding(line)]
    quoted = (i for i, line in enumerate(lines) if detail == line or detail.endswith(f": {line}"))
    end = min(next(quoted, len(lines)) + 3, len(lines))
    return tuple(map(_clipped, lines[max(end - _LAST_LINES, 0) : end]))


def _is_scaffolding(line: str) -> bool:
    return len(line) <= _LINE_WIDTH and _SCAFFOLDING.fullmatch(line) is not None


def thinned(samples: Sequence[Sample], groups: int = _SAMPLE_GROUPS) -> tuple[Sample, ...]:
    """From each stretch of the run, the peaks of shm and of memory and the last sample."""
    stride = -(-len(samples) // groups) or 1
    kept = {0} if samples else set()
    for start in range(0, len(samples), stride):
        group = range(start, min(start + stride, len(samples)))
        kept.add(max(group, key=lambda index: samples[index].shm))
        kept.add(max(group, key=lambda index: samples[index].memory or 0))
        kept.add(group[-1])
    return tuple(samples[index] for index in sorted(kept))


def _clipped(line: str) -> str:
    """Keeps both ends: an error often follows a progress bar on the same line."""
    half = _LINE_WIDTH // 2
    return line if len(line) <= _LINE_WIDTH + 5 else f"{line[:half]} ... {line[-half:]}"
