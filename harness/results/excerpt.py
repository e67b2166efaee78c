"""As much of a record as a report shows."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from harness.core.record import NodeRecord, Record, Sample
from harness.core.spec import STRUCK
from harness.diagnosis.outcome import Finding, Outcome
from harness.inside.reading import labelled
from harness.results.document import NodeEntry, RunEntry
from harness.scenario.cases import Case

_LINE_WIDTH = 400
_LAST_LINES = 7
_SCAFFOLDING = re.compile(
    r"[-=~^*]+|.*Traceback \(most recent call last\):|.*(the following|another) exception.*:"
)
_SAMPLE_GROUPS = 40


def run_of(case: Case, record: Record, finding: Finding, log: str) -> RunEntry:
    """`log` is the run's. That of each of several nodes is beside it, in a folder of its name."""
    lead, several = record.lead, record.nodes if record.nodes[1:] else ()
    return RunEntry(
        case=str(case),
        outcome=finding.outcome,
        detail=_clipped(finding.detail),
        exit_code=lead.exit_code,
        seconds=record.seconds,
        log=log,
        lines=() if finding.outcome == Outcome.CLEAN else _telling_lines(record, finding.detail),
        shm_limit=lead.spec.limits.shm,
        memory_limit=lead.spec.limits.memory,
        samples=thinned(lead.samples),
        nodes=tuple(_node_entry(node, PurePath(log)) for node in several),
    )


def _node_entry(node: NodeRecord, log: PurePath) -> NodeEntry:
    name, strike = node.spec.name, node.spec.strike
    if strike and node.struck:
        ending = f"{STRUCK[strike.action]} at {strike.point}"
    elif node.exit_code is not None:
        ending = f"exit {node.exit_code}"
    elif node.stopped:
        ending = "ended with the job"
    else:
        ending = "lost" if node.lost else "stuck" if node.stuck else "timed out"
    own_log = str(log.parent / name / log.name)
    return NodeEntry(name=name, ending=ending, exit_code=node.exit_code, log=own_log)


def _telling_lines(record: Record, detail: str) -> tuple[str, ...]:
    """Of each node, the line that `detail` quotes with its neighbours, or else its log's end."""
    telling: list[str] = []
    for node in record.nodes:
        lines = [line for line in node.lines if not _is_scaffolding(line)]
        label = labelled(node.spec.name, "") if record.nodes[1:] else ""
        quoted = (i for i, line in enumerate(lines) if _quotes(detail, line, label))
        end = min(next(quoted, len(lines)) + 3, len(lines))
        telling += (_clipped(label + line) for line in lines[max(end - _LAST_LINES, 0) : end])
    return tuple(telling)


def _quotes(detail: str, line: str, label: str) -> bool:
    return any(detail == text or detail.endswith(f": {text}") for text in (line, label + line))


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
