"""Turns results into the results file, which docs/results.md describes."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from harness.core.facts import Facts
from harness.results.document import (
    FORMAT,
    NotRunEntry,
    ResultsFile,
    RunEntry,
    ScenarioEntry,
    TargetEntry,
)
from harness.results.result import Result
from harness.results.verdict import Run
from harness.targets.protocol import Target

# Why a file that is written along the way is incomplete.
UNDER_WAY = "it was killed, or is still running"
_SAMPLED_REPEATS = 3


def results_document(target: Target, facts: Facts | None, results: Sequence[Result]) -> ResultsFile:
    facts = facts or Facts(python="")
    return ResultsFile(
        format=FORMAT,
        target=TargetEntry(
            name=target.name,
            digest=target.digest,
            versions=dict(facts.versions),
            features=tuple(sorted(facts.features)),
            settings=tuple(facts.baked),
        ),
        scenarios=tuple(map(scenario_entry, results)),
    )


def scenario_entry(result: Result) -> ScenarioEntry:
    return ScenarioEntry(
        id=result.id,
        title=result.title,
        verdict=result.verdict,
        reason=result.reason,
        runtime=result.runtime,
        device=result.device,
        gpus=result.gpus,
        fixes=dict(result.fixes),
        workarounds=result.workarounds,
        runs=tuple(_run_entries(result.runs)),
        not_run=tuple(NotRunEntry(case=str(case), reason=why) for case, why in result.not_run),
    )


def _run_entries(runs: Sequence[Run]) -> Iterator[RunEntry]:
    """Samples are most of a file, and many repeats would take it past what may be read."""
    seen = Counter[object]()
    for run in runs:
        seen[run.case, run.outcome] += 1
        samples = run.samples if seen[run.case, run.outcome] <= _SAMPLED_REPEATS else ()
        yield RunEntry(**{**vars(run), "case": str(run.case), "samples": samples})


def to_json(document: Any, indent: int | None = 2) -> str:
    """A document, or plain values. Dates are written as ISO 8601. With no indent it is faster."""
    return json.dumps(document, indent=indent, default=_plain) + "\n"


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return str(value)
