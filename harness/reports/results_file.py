"""The results file, format 1. docs/results.md describes it; keys are only ever added."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.model.result import Result
from harness.targets.protocol import Target

FORMAT = 1


def results_document(
    target: Target, versions: Mapping[str, str], results: Sequence[Result]
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "target": {"name": target.name, "digest": target.digest, "versions": dict(versions)},
        "scenarios": [_scenario(result) for result in results],
    }


def _scenario(result: Result) -> dict[str, Any]:
    return {
        "id": result.id,
        "verdict": result.verdict.value,
        "reason": result.reason,
        "runtime": result.runtime,
        "runs": [
            {
                "case": str(run.case),
                "outcome": run.outcome.value,
                "detail": run.detail,
                "exit_code": run.exit_code,
                "seconds": run.seconds,
                "log": run.log,
            }
            for run in result.runs
        ],
        "not_run": [{"case": str(case), "reason": reason} for case, reason in result.not_run],
    }
