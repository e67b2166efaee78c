"""Reads what the user gives the gate, before any container starts, and makes the next baseline."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from harness import profiles
from harness.core import checks
from harness.core.errors import InputError
from harness.core.sizes import parse_size
from harness.gate.policy import Policy
from harness.profiles.profile import Profile
from harness.results.document import ResultsFile, ScenarioEntry
from harness.results.reading import read_results


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    profile: Profile
    # The fields of the demand that the user named.
    demand: dict[str, int]
    policy: Policy
    baseline: Path | None


def read_options(
    profile: Path,
    *,
    select: str | None,
    baseline: Path | None,
    accept: bool = False,
    ranks: int | None,
    workers: int | None,
    batch_bytes: str | None,
) -> GateOptions:
    batch = None if batch_bytes is None else parse_size(batch_bytes, "--batch-bytes")
    demand: dict[str, Any] = {
        "ranks": checks.count(ranks, "--ranks"),
        "workers": checks.count(workers, "--workers", least=0),
        "batch_bytes": checks.count(batch, "--batch-bytes"),
    }
    return GateOptions(
        profile=profiles.read_profile(profile, select),
        demand={name: value for name, value in demand.items() if value is not None},
        policy=Policy(baseline=_baseline(baseline, accept), accepting=accept, today=date.today()),
        baseline=baseline,
    )


def next_baseline(results: ResultsFile, old: ResultsFile | None) -> ResultsFile:
    """Keeps the old one's waivers, and its entries for scenarios that were not selected."""
    entries = {entry.id: entry for entry in old.scenarios} if old else {}
    entries.update((entry.id, _without_plots(entry)) for entry in results.scenarios)
    return replace(results, scenarios=tuple(entries.values()), waivers=old.waivers if old else ())


def _without_plots(entry: ScenarioEntry) -> ScenarioEntry:
    """A baseline is committed, and its changes are read."""
    runs = (replace(run, samples=(), lines=(), log="") for run in entry.runs)
    return replace(entry, runs=tuple(runs))


def _baseline(path: Path | None, accept: bool) -> ResultsFile | None:
    if path is None and accept:
        raise InputError("--accept has no file to write", "Name one with --baseline FILE.")
    if path is None or (accept and not path.exists()):
        return None
    if not path.exists():
        raise InputError(f"there is no baseline {path}", "Create it by running once with --accept.")
    baseline = read_results(path)
    if baseline.incomplete:
        cause = f"{path} is incomplete ({baseline.incomplete.reason}), and so is no baseline"
        raise InputError(cause, "Give the results of a run that reached its end.")
    if baseline.is_one_of_several:
        cause = f"{path} is one shard of several, and so is no baseline"
        raise InputError(cause, "Join the shards with `ddp-harness merge`.")
    for waiver in baseline.waivers:
        if not waiver.reason.strip():
            cause = f"{path}: the waiver for {waiver.id} has no reason"
            raise InputError(cause, "Say in `reason` why the failure is accepted.")
    return baseline
