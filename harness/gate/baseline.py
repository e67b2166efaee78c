"""Makes the next baseline of a gate's results."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from harness.checks.observation import check_of
from harness.results.document import COMMAND_ID, FindingEntry, GateEntry, ResultsFile, ScenarioEntry

_Entry = TypeVar("_Entry", ScenarioEntry, FindingEntry)


def next_baseline(results: ResultsFile, old: ResultsFile | None) -> ResultsFile:
    """Keeps the old one's waivers, and all that it has of what was not selected."""
    assert results.gate
    gate, target = results.gate, results.target
    entries = {entry.id: entry for entry in old.scenarios} if old else {}
    entries.update((entry.id, _without_plots(entry)) for entry in results.scenarios)
    gate = replace(gate, findings=tuple(map(_without_plots, gate.findings)), changes=())
    if old and old.gate:
        gate = _with_the_rest(gate, old.gate, {entry.id for entry in results.scenarios})
        target = replace(
            target,
            packages=old.target.packages if "imports" in gate.left_out else target.packages,
            measures=old.target.measures if "memory" in gate.left_out else target.measures,
        )
    return replace(
        results,
        target=target,
        scenarios=tuple(entries.values()),
        gate=gate,
        waivers=old.waivers if old else (),
    )


def _with_the_rest(gate: GateEntry, old: GateEntry, judged: set[str]) -> GateEntry:
    told = {one.id for one in (*gate.findings, *gate.exercised, *gate.skipped)}

    def untried(entries: tuple[FindingEntry, ...]) -> Iterator[FindingEntry]:
        for one in entries:
            is_of_no_job = one.id.startswith(f"{COMMAND_ID}-") and COMMAND_ID not in judged
            if one.id not in told and (is_of_no_job or check_of(one.id) in gate.left_out):
                yield one

    if COMMAND_ID not in judged:
        gate = replace(gate, command=old.command, job=old.job, job_options=old.job_options)
    return replace(
        gate,
        findings=(*gate.findings, *untried(old.findings)),
        exercised=(*gate.exercised, *untried(old.exercised)),
        skipped=(*gate.skipped, *untried(old.skipped)),
        fixes=(*gate.fixes, *(one for one in old.fixes if judged.isdisjoint(one.proved_on))),
    )


def _without_plots(entry: _Entry) -> _Entry:
    """A baseline is committed, and its changes are read."""
    runs = (replace(run, samples=(), lines=(), log="") for run in entry.runs)
    return replace(entry, runs=tuple(runs))
