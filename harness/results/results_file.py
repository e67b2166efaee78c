"""Makes the results file, which docs/reference/files.md describes, and its JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from harness.core.facts import Facts
from harness.results.document import FORMAT, ResultsFile, ScenarioEntry, TargetEntry
from harness.targets.protocol import Target

_SAMPLED_REPEATS = 3


def results_document(
    target: Target, facts: Facts | None, entries: Sequence[ScenarioEntry]
) -> ResultsFile:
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
        scenarios=tuple(map(_with_fewer_samples, entries)),
    )


def _with_fewer_samples(scenario: ScenarioEntry) -> ScenarioEntry:
    """Samples are most of a file, and many repeats would take it past what may be read."""
    seen, runs = Counter[object](), []
    for run in scenario.runs:
        seen[run.case, run.outcome] += 1
        is_sampled = seen[run.case, run.outcome] <= _SAMPLED_REPEATS
        runs.append(run if is_sampled else replace(run, samples=()))
    return replace(scenario, runs=tuple(runs))


def to_json(document: Any, indent: int | None = 2) -> str:
    """A document, or plain values. Dates are written as ISO 8601. With no indent it is faster."""
    return json.dumps(document, indent=indent, default=_plain) + "\n"


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return str(value)
