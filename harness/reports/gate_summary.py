"""Puts a gate's results into the words of a report."""

from collections import defaultdict
from collections.abc import Iterator

from harness.checks.observation import check_of
from harness.core.sizes import format_size, write_size
from harness.core.words import pasteable
from harness.jobs.demand import Demand
from harness.profiles.profile import HOST
from harness.reports.fixes import fix_items
from harness.reports.incident import finding_items
from harness.reports.report import Item, Section
from harness.results.document import (
    COMMAND_ID,
    FindingEntry,
    GateEntry,
    ResultsFile,
    ScenarioEntry,
)
from harness.results.result import Status, Verdict
from harness.runtimes import NAMES

_WARNINGS = (Verdict.WARNING, Verdict.NOISY, Verdict.WAIVED)
_COLOURS = {
    Status.PASS: "green",
    Status.FAIL: "red",
    Status.CANNOT_TELL: "cannot tell",
    Status.SKIP: "no verdict",
}


def headline(results: ResultsFile, gate: GateEntry, status: Status) -> str:
    skipped = sum(results.status_of(one) == Status.SKIP for one in results.entries)
    failed = _failed(results)
    counts = [
        *([f"{len(failed)} failed"] if failed else []),
        f"{len(_exercised(results, gate))} passed",
        f"{skipped + len(gate.left_out)} skipped",
    ]
    if warned := sum(one.verdict in _WARNINGS for one in results.entries):
        counts.append(f"{warned} warning(s)")
    return (
        f"{results.target.name} under {gate.profile.file}: {_COLOURS[status]} ({', '.join(counts)})"
    )


def opening(results: ResultsFile, gate: GateEntry) -> dict[str, list[Item]]:
    return {
        "Problems": (problems := [*_problems(results, gate)]),
        "Fix": [item for fix in gate.fixes for item in fix_items(fix)],
        "Changed since the baseline": [*map(Item, gate.changes if problems else ())],
        "Warnings and waivers": [*_warnings(results)],
    }


def closing(results: ResultsFile, gate: GateEntry) -> list[Section]:
    clamps = [Item(f"{c.limit}: {c.wanted} -> {c.used}, since {c.reason}") for c in gate.clamps]
    tested = _exercised(results, gate)
    if failed := _failed(results):
        tested.append(f"failed, as above: {', '.join(failed)}")
    return [
        Section("Tested", [*map(Item, tested or ["nothing"])]),
        Section("Job file", [*map(Item, _profile(gate))]),
        Section("Size of the built-in jobs", [*map(Item, _demand(gate))]),
        Section("Scaled down for this host", clamps or [Item("nothing")]),
        Section("Set by the harness", [*map(Item, gate.altered or ["nothing"])]),
        Section("Not tested", [*map(Item, _not_tested(results, gate))]),
    ]


def _not_tested(results: ResultsFile, gate: GateEntry) -> list[str]:
    """pytest's tests and shards each tell of their own scenarios, often in the same words."""
    ids = {one.id for one in results.scenarios}
    lines, alike = [], defaultdict[str, list[str]](list)
    for line in gate.not_tested:
        names, _, reason = line.partition(": ")
        if ids.issuperset(names.split(", ")):
            alike[reason].append(names)
        else:
            lines.append(line)
    joined = (f"{', '.join(names)}: {reason}" for reason, names in alike.items())
    return [*lines, *joined, *(one.reason for one in gate.skipped)]


def _failed(results: ResultsFile) -> list[str]:
    return [one.id for one in results.entries if results.status_of(one) == Status.FAIL]


def _exercised(results: ResultsFile, gate: GateEntry) -> list[str]:
    """Scenarios that share a job have one line."""
    finished = [one for one in results.scenarios if one.verdict in (Verdict.PASSED, Verdict.NOISY)]
    jobs = dict.fromkeys(one.exercises or f"the job of {one.id}" for one in finished)
    return [*(one.reason for one in gate.exercised), *(f"under the limits: {job}" for job in jobs)]


def _problems(results: ResultsFile, gate: GateEntry) -> Iterator[Item]:
    found = [one for one in gate.findings if results.status_of(one).is_problem]
    for finding in found:
        yield Item(f"{finding.id}: {finding.reason}", results.status_of(finding), _log_of(finding))
        if finding.advice:
            yield Item(finding.advice)
    cured = {name for fix in gate.fixes for name in fix.proved_on}
    bad = [entry for entry in results.scenarios if results.status_of(entry).is_problem]
    is_explained = any(one.runs and one.verdict == Verdict.FAILED for one in found)
    if echoes := [one.id for one in bad if is_explained and one.verdict == Verdict.BROKEN]:
        yield Item(
            f"these fail too, with or without the job file's limits: {', '.join(echoes)}",
            Status.FAIL,
        )
    # A broken library fails every scenario in the same words.
    for reason in dict.fromkeys(entry.reason for entry in bad if entry.id not in echoes):
        alike = [entry for entry in bad if entry.reason == reason]
        first = alike[0]
        text = f"{', '.join(entry.id for entry in alike)}: {reason}"
        yield Item(text, results.status_of(first), _log_of(first))
        if first.id == COMMAND_ID and gate.job and any(one.places for one in gate.job.findings):
            yield from finding_items(gate.job, None)
        if first.verdict == Verdict.FAILED and cured.isdisjoint(entry.id for entry in alike):
            yield Item("no change to the job file was found that cures this")
    if bad and gate.demand.shm != HOST and gate.demand.shm < gate.demand.shm_needed:
        needed, given = format_size(gate.demand.shm_needed), format_size(gate.demand.shm)
        yield Item(f"the built-in jobs need {needed} of shm, and the job file gives {given}")
    if ids := [
        *(one.id for one in found if check_of(one.id)),
        *{COMMAND_ID for one in found if one.id.startswith(f"{COMMAND_ID}-")},
        *(one.id for one in bad if one.id not in echoes),
    ]:
        yield Item("to run that again:", code=_rerun_command(results, gate, ids), syntax="sh")


def _log_of(entry: ScenarioEntry | FindingEntry) -> str:
    if not entry.runs:
        return ""
    return "\n".join([*entry.runs[0].lines, f"(the whole log: {entry.runs[0].log})"])


def _rerun_command(results: ResultsFile, gate: GateEntry, ids: list[str]) -> str:
    demand, runtime = gate.demand, next((one.runtime for one in results.scenarios), None)
    is_typed = any(option.startswith("--runtime=") for option in gate.options)
    is_a_choice = results.target.name.startswith("stack:") and runtime in NAMES and not is_typed
    is_all = not gate.left_out and {one.id for one in results.scenarios} <= {*ids}
    options = [
        ("--profile", gate.profile.file),
        ("--select", gate.profile.selected),
        ("--baseline", gate.baseline),
        *(("--only", name) for name in ids if not is_all),
        ("--runtime", runtime if is_a_choice else None),
        ("--ranks", demand.ranks),
        ("--workers", demand.workers),
        ("--batch-bytes", write_size(demand.batch_bytes)),
    ]
    words = [str(word) for option in options if option[1] is not None for word in option]
    # Results that have no `job_options` have the command alone.
    job = gate.job_options or (("--command", gate.command) if gate.command else ())
    # An entrypoint that hands over gets the job's volumes and variables in every run.
    needs_job = COMMAND_ID in ids or not {"--job", "--mount", "--env"}.isdisjoint(job)
    words += [*(job if needs_job else ()), *gate.options]
    return pasteable(["ddp-harness", "gate", results.target.name, *words])


def _warnings(results: ResultsFile) -> Iterator[Item]:
    for one in results.entries:
        if one.verdict == Verdict.WARNING and isinstance(one, FindingEntry):
            yield Item(f"{one.id}: {one.reason.rstrip('.')}. {one.advice}".rstrip())
        elif one.verdict in _WARNINGS:
            yield Item(f"{one.id} is {one.verdict.value}: {one.reason}")


def _profile(gate: GateEntry) -> Iterator[str]:
    profile = gate.profile
    place = ", ".join(filter(None, [profile.platform, profile.selected]))
    yield f"{profile.file} ({place}): {profile.limits}"
    yield from (f"assumed: {note}" for note in profile.assumed)
    yield from (f"dropped: {note}" for note in profile.dropped)
    if gate.baseline:
        yield f"baseline: {gate.baseline}"
    else:
        yield (
            "compared with no earlier image, so an error that a job logs and survives is only a "
            "warning; --baseline makes a new one red, and --strict any"
        )


def _demand(gate: GateEntry) -> Iterator[str]:
    entry = gate.demand
    demand = Demand(ranks=entry.ranks, workers=entry.workers, batch_bytes=entry.batch_bytes)
    yield f"{demand}, which needs {format_size(entry.shm_needed)} of shm"
    if entry.shm == HOST:
        yield "the job file does not bound shm, so the node's memory sets the largest batch"
    elif entry.largest_batch_bytes is not None:
        largest = format_size(entry.largest_batch_bytes)
        yield f"the job file's {format_size(entry.shm)} of shm bears batches of up to {largest}"
    yield "set your job's own with --ranks, --workers and --batch-bytes"
