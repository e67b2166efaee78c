"""Reads what the user gives the gate, before any container starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from harness import profiles
from harness.checks.growth import MemoryGrowth
from harness.checks.inspection import Expected
from harness.core import checks
from harness.core.errors import InputError
from harness.core.sizes import parse_size
from harness.gate.acceptance import is_yet_to_be_made
from harness.gate.policy import Policy
from harness.jobs.own_command import OwnCommand
from harness.profiles.profile import Profile
from harness.results.document import ResultsFile

_PACKAGE = re.compile(r"[A-Za-z][A-Za-z0-9._-]*")
_PYTHON = re.compile(r"/.+|[\w.+-]+")


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    profile: Profile
    # The fields of the demand that the user named.
    demand: dict[str, int]
    policy: Policy
    baseline: Path | None
    python: str | None = None
    expected: Expected = field(default_factory=Expected)
    # Those that the results do not otherwise show, as they are typed.
    typed: tuple[str, ...] = ()
    command: OwnCommand | None = None


def read_options(
    profile: Path | None,
    *,
    select: str | None,
    baseline: Path | None,
    settings: Sequence[str] = (),
    accept: bool = False,
    ranks: int | None = None,
    workers: int | None = None,
    batch_bytes: str | None = None,
    python: str | None = None,
    require: Sequence[str] = (),
    strict: bool = False,
    memory_growth: int | None = None,
    memory_floor: str | None = None,
    runtime: str = "auto",
) -> GateOptions:
    batch = None if batch_bytes is None else parse_size(batch_bytes, "--batch-bytes")
    demand: dict[str, Any] = {
        "ranks": checks.count(ranks, "--ranks"),
        "workers": checks.count(workers, "--workers", least=0),
        "batch_bytes": checks.count(batch, "--batch-bytes"),
    }
    for name in require:
        rule = "the name of a package or a module, or mpi"
        checks.require(bool(_PACKAGE.fullmatch(name)), "--require", name, rule)
    if python is not None:
        checks.require(
            bool(_PYTHON.fullmatch(python)), "--python", python, "an absolute path or a name"
        )
    growth = MemoryGrowth(
        MemoryGrowth.percent if memory_growth is None else memory_growth,
        MemoryGrowth.size if memory_floor is None else parse_size(memory_floor, "--memory-floor"),
    )
    checks.count(growth.percent, "--memory-growth", least=0)
    named = {"python": python, "memory-growth": memory_growth, "memory-floor": memory_floor}
    named["runtime"] = None if runtime == "auto" else runtime
    typed = [f"--{name}={value}" for name, value in named.items() if value is not None]
    found = profiles.read_if_named(profile, select, settings)
    typed += found.source.typed
    old = _baseline(baseline, accept)
    return GateOptions(
        profile=found,
        demand={name: value for name, value in demand.items() if value is not None},
        policy=Policy(baseline=old, accepting=accept, strict=strict, today=date.today()),
        baseline=baseline if old else None,
        python=python,
        expected=Expected(before=old.target if old else None, required=require, growth=growth),
        typed=(*typed, *(f"--require={name}" for name in require), *["--strict"] * strict),
    )


def _baseline(path: Path | None, accept: bool) -> ResultsFile | None:
    if path is None and accept:
        raise InputError("--accept has no file to write", "Name one with --baseline FILE.")
    if path is None or (accept and is_yet_to_be_made(path)):
        return None
    if not path.exists():
        raise InputError(f"there is no baseline {path}", "Create it by running once with --accept.")
    from harness.results.reading import read_results  # it imports pydantic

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
