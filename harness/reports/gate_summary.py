"""Puts a gate's results into the words of a report."""

import shlex
from collections.abc import Iterator

from harness.core.sizes import format_size, write_size
from harness.jobs.demand import Demand
from harness.profiles.profile import HOST
from harness.reports.report import Item, Section
from harness.results.document import COMMAND_ID, FixEntry, GateEntry, ResultsFile, ScenarioEntry
from harness.results.result import Status, Verdict

_COLOURS = {
    Status.PASS: "green",
    Status.FAIL: "red",
    Status.CANNOT_TELL: "cannot tell",
    Status.SKIP: "no verdict",
}


def headline(results: ResultsFile, gate: GateEntry, status: Status) -> str:
    return f"{results.target.name} under {gate.profile.file}: {_COLOURS[status]}"


def opening(results: ResultsFile, gate: GateEntry) -> dict[str, list[Item]]:
    return {
        "Problems": [*_problems(results, gate)],
        "Fix": [item for fix in gate.fixes for item in _fix(fix)],
        "Warnings and waivers": [*_warnings(results)],
    }


def closing(gate: GateEntry) -> list[Section]:
    clamps = [Item(f"{c.limit}: {c.wanted} -> {c.used}, since {c.reason}") for c in gate.clamps]
    return [
        Section("Profile", [*map(Item, _profile(gate))]),
        Section("Demand", [*map(Item, _demand(gate))]),
        Section("Clamped", clamps or [Item("nothing")]),
        Section("Not tested", [*map(Item, gate.not_tested)]),
    ]


def _problems(results: ResultsFile, gate: GateEntry) -> Iterator[Item]:
    cured = {name for fix in gate.fixes for name in fix.proved_on}
    bad = [entry for entry in results.scenarios if results.status_of(entry).is_problem]
    # A broken library fails every scenario in the same words.
    for reason in dict.fromkeys(entry.reason for entry in bad):
        alike = [entry for entry in bad if entry.reason == reason]
        first = alike[0]
        text = f"{', '.join(entry.id for entry in alike)}: {reason}"
        yield Item(text, results.status_of(first), _log_of(first))
        if first.verdict == Verdict.FAILED and cured.isdisjoint(entry.id for entry in alike):
            yield Item("no change to the profile was found that cures this")
    for finding in gate.findings:
        if (status := results.status_of(finding)).is_problem:
            yield Item(f"{finding.id}: {finding.reason}", status)
    if bad:
        yield Item("to run that again:", code=_rerun_command(results, gate, bad), syntax="sh")


def _log_of(entry: ScenarioEntry) -> str:
    if not entry.runs:
        return ""
    return "\n".join([*entry.runs[0].lines, f"(the whole log: {entry.runs[0].log})"])


def _rerun_command(results: ResultsFile, gate: GateEntry, bad: list[ScenarioEntry]) -> str:
    ids, demand = [entry.id for entry in bad], gate.demand
    options = [
        ("--profile", gate.profile.file),
        ("--select", gate.profile.selected),
        ("--baseline", gate.baseline),
        *(("--only", name) for name in ids if name != COMMAND_ID),
        ("--command", gate.command if COMMAND_ID in ids else None),
        ("--runtime", bad[0].runtime if results.target.name.startswith("stack:") else None),
        ("--ranks", demand.ranks),
        ("--workers", demand.workers),
        ("--batch-bytes", write_size(demand.batch_bytes)),
    ]
    words = [str(word) for option in options if option[1] is not None for word in option]
    return shlex.join(["ddp-harness", "gate", results.target.name, *words])


def _fix(fix: FixEntry) -> Iterator[Item]:
    proof = f"with {fix.summary}, {', '.join(fix.proved_on)} just passed on this target"
    yield Item(f"{proof}, but {fix.inexpressible}" if fix.inexpressible else proof)
    for edit in fix.edits:
        yield Item(f"{edit.where}:" if edit.text else edit.where, None, edit.text, edit.syntax)


def _warnings(results: ResultsFile) -> Iterator[Item]:
    for one in results.entries:
        if one.verdict in (Verdict.NOISY, Verdict.WAIVED):
            yield Item(f"{one.id} is {one.verdict.value}: {one.reason}")


def _profile(gate: GateEntry) -> Iterator[str]:
    profile = gate.profile
    place = ", ".join(filter(None, [profile.platform, profile.selected]))
    yield f"{profile.file} ({place}): {profile.limits}"
    yield from (f"assumed: {note}" for note in profile.assumed)
    yield from (f"dropped: {note}" for note in profile.dropped)
    yield f"baseline: {gate.baseline or 'none'}; noise is red only where a gate's baseline lacks it"


def _demand(gate: GateEntry) -> Iterator[str]:
    entry = gate.demand
    demand = Demand(ranks=entry.ranks, workers=entry.workers, batch_bytes=entry.batch_bytes)
    yield f"{demand}, which needs {format_size(entry.shm_needed)} of shm"
    if entry.shm == HOST:
        yield "the profile does not bound shm, so the node's memory sets the largest batch"
    elif entry.largest_batch_bytes is not None:
        largest = format_size(entry.largest_batch_bytes)
        yield f"the profile's {format_size(entry.shm)} of shm bears batches of up to {largest}"
    yield "set your job's own with --ranks, --workers and --batch-bytes"
