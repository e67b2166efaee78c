"""Joins the results of shards into one results file for each target."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeVar

from harness.core.errors import InputError
from harness.results.document import (
    FORMAT,
    NOTHING_JUDGED,
    GateEntry,
    IncompleteEntry,
    ResultsFile,
    ShardEntry,
    TargetEntry,
)
from harness.results.result import Status
from harness.scenario.sharding import MOST_SHARDS

_SAME_COMMAND = "Give every shard the same command but for --shard, and the same checkout."
_SAME_SPLIT = f"{_SAME_COMMAND} The split also depends on the harness's version and --shard-times."

_Value = TypeVar("_Value", bound=Hashable)


class Part(NamedTuple):
    file: str
    results: ResultsFile

    @property
    def shard(self) -> ShardEntry:
        """Results that were never split are the only shard of their target."""
        results = self.results
        pending = results.incomplete.pending if results.incomplete else ()
        ids = (*(entry.id for entry in results.scenarios), *pending)
        return results.shard or ShardEntry(index=1, count=1, selection=ids)


def merge(parts: Sequence[Part]) -> list[ResultsFile]:
    """What is missing makes the result incomplete. What does not fit together is an InputError."""
    by_target: dict[str, list[Part]] = {name: [] for name in targets_of(parts)}
    for part in parts:
        by_target[part.results.target.name].append(part)
    return [_merged(name, own) if own else _absent(name) for name, own in by_target.items()]


def targets_of(parts: Sequence[Part]) -> tuple[str, ...]:
    return _union((*part.shard.targets, part.results.target.name) for part in parts)


def joined(pieces: Sequence[ResultsFile], order: Sequence[str]) -> ResultsFile:
    """One target's pieces as one file, which has the scenarios that `order` names."""
    entries = {entry.id: entry for piece in pieces for entry in piece.scenarios}
    gates = [piece.gate for piece in pieces if piece.gate]
    return ResultsFile(
        format=FORMAT,
        target=_joined_target([piece.target for piece in pieces]),
        scenarios=tuple(entries[name] for name in order if name in entries),
        gate=_joined_gate(gates) if gates else None,
    )


def pending_of(results: ResultsFile, wanted: Sequence[str]) -> tuple[str, ...]:
    judged = {entry.id for entry in results.scenarios}
    return tuple(name for name in wanted if name not in judged)


def unprobed(target: str) -> ResultsFile:
    """The results of a target that nothing was run on."""
    entry = TargetEntry(name=target, digest="", versions={})
    return ResultsFile(format=FORMAT, target=entry, scenarios=())


def _absent(target: str) -> ResultsFile:
    missing = IncompleteEntry(reason="every shard of this target is missing")
    return replace(unprobed(target), incomplete=missing)


def _merged(target: str, parts: list[Part]) -> ResultsFile:
    _check_fit(target, parts)
    parts = sorted(parts, key=lambda part: part.shard.index)
    selection = max((part.shard.selection for part in parts), key=len)
    results = joined([part.results for part in parts], selection)
    pending = pending_of(results, selection)
    gaps = _gaps(parts) or (["no shard took them"] if pending else [])
    incomplete = IncompleteEntry(reason="; ".join(gaps), pending=pending) if gaps else None
    return replace(results, incomplete=incomplete)


def _gaps(parts: Sequence[Part]) -> list[str]:
    count, present = parts[0].shard.count, {part.shard.index for part in parts}
    missing = [f"{index}/{count}" for index in range(1, count + 1) if index not in present]
    verb = "shard {} is missing" if len(missing) == 1 else "shards {} are missing"
    gaps = [verb.format(", ".join(missing))] if missing else []
    return gaps + [f"{file}: {one.incomplete.reason}" for file, one in parts if one.incomplete]


def _check_fit(target: str, parts: Sequence[Part]) -> None:
    for part in parts:
        _check_part(part)
    _check_same(parts, "numbers of shards", lambda part: str(part.shard.count), _SAME_COMMAND)
    _check_once(
        ((f"shard {part.shard.index}/{part.shard.count} of {target}", part) for part in parts),
        "Give each shard once, and leave out the files of earlier runs.",
    )
    way_out = "Build the target once, and give every shard that one."
    _check_same(parts, f"digests of {target}", lambda part: part.results.target.digest, way_out)
    # pytest learns the selection from its workers, so one that was cut short may not know it.
    informed = [part for part in parts if part.shard.selection or not part.results.incomplete]
    for part in informed[1:]:
        if odd := sorted({*informed[0].shard.selection} ^ {*part.shard.selection}):
            cause = f"{informed[0].file} and {part.file} are of different selections"
            raise InputError(f"{cause}: only one has {', '.join(odd)}", _SAME_COMMAND)
    _check_same(parts, "conditions", _conditions, _SAME_COMMAND)
    _check_once(((one.id, part) for part in parts for one in part.results.scenarios), _SAME_SPLIT)


def _check_part(part: Part) -> None:
    shard, way_out = part.shard, "Write it again with --shard and --json."
    if not 1 <= shard.index <= shard.count <= MOST_SHARDS:
        raise InputError(f"{part.file} calls itself shard {shard.index}/{shard.count}", way_out)
    if strays := sorted({entry.id for entry in part.results.scenarios} - {*shard.selection}):
        raise InputError(f"{part.file} has {strays[0]}, which is not in its selection", way_out)


def _conditions(part: Part) -> str:
    results = part.results
    if gate := results.gate:
        demand = gate.demand
        sizes = f"{demand.ranks} ranks, {demand.workers} workers, {demand.batch_bytes} bytes"
        return f"a gate ({gate.profile.limits}; {sizes})"
    ran = [one for one in results.scenarios if results.status_of(one) != Status.SKIP]
    return next((f"--device {one.device}" for one in ran if not one.gpus), "")


def _check_same(
    parts: Sequence[Part], what: str, value_of: Callable[[Part], str], way_out: str
) -> None:
    """An empty value is unknown, and differs from nothing."""
    files = {value: part.file for part in parts if (value := value_of(part))}
    if len(files) > 1:
        found = "; ".join(f"{file} has {value}" for value, file in files.items())
        raise InputError(f"the files have different {what}: {found}", way_out)


def _check_once(things: Iterable[tuple[str, Part]], way_out: str) -> None:
    first: dict[str, Part] = {}
    for thing, part in things:
        if thing in first:
            raise InputError(f"{thing} is in both {first[thing].file} and {part.file}", way_out)
        first[thing] = part


def _joined_target(targets: Sequence[TargetEntry]) -> TargetEntry:
    return replace(
        max(targets, key=lambda target: target.digest),  # one that was never resolved has none
        versions={name: text for target in targets for name, text in target.versions.items()},
        features=tuple(sorted(_union(target.features for target in targets))),
        settings=_union(target.settings for target in targets),
        start=next(filter(None, (target.start for target in targets)), None),
        packages=_union(target.packages for target in targets),
        measures={name: one for target in targets for name, one in target.measures.items()},
    )


def _joined_gate(gates: Sequence[GateEntry]) -> GateEntry:
    findings = _union(gate.findings for gate in gates)
    if not all(any(one.id == NOTHING_JUDGED for one in gate.findings) for gate in gates):
        findings = tuple(one for one in findings if one.id != NOTHING_JUDGED)
    return replace(
        gates[0],
        findings=findings,
        fixes=_union(gate.fixes for gate in gates),
        clamps=_union(gate.clamps for gate in gates),
        not_tested=_union(gate.not_tested for gate in gates),
        exercised=_union(gate.exercised for gate in gates),
        skipped=_union(gate.skipped for gate in gates),
        altered=_union(gate.altered for gate in gates),
        changes=_union(gate.changes for gate in gates),
        options=_union(gate.options for gate in gates),
    )


def _union(groups: Iterable[Iterable[_Value]]) -> tuple[_Value, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))
