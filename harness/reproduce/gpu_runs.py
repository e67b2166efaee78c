"""Which GPU scenarios have run on a GPU: a file beside their folders, kept by --record."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core import typed_json
from harness.core.errors import InputError, one_line
from harness.host import locks, output, paths
from harness.scenario.cases import gpus_of
from harness.scenario.catalogue import LoadedScenario

if TYPE_CHECKING:
    from harness.results.document import ScenarioEntry

FILE = "gpu-runs.json"
NOT_YET_RUN = "not yet run on a GPU"


@dataclass(frozen=True, kw_only=True)
class GpuRun:
    verdict: str
    date: str
    gpus: str
    versions: Mapping[str, str]
    # The cases that the host had too few GPUs for, say.
    not_run: list[str]
    # Of the declaration and the workload. A run of other code says nothing about these.
    digest: str


def file_of(entry: LoadedScenario) -> Path:
    return entry.path.parent.parent / FILE


def last_run(entry: LoadedScenario) -> GpuRun | None:
    run = _read(file_of(entry)).get(entry.scenario.id) if gpus_of(entry.scenario) else None
    return run if run and run.digest == _digest(entry) else None


def mark(entry: LoadedScenario) -> str | None:
    """What a reader should know of a GPU scenario, unless it has been reproduced."""
    if not gpus_of(entry.scenario):
        return None
    if not (run := last_run(entry)):
        return NOT_YET_RUN
    return None if run.verdict == "reproduced" else f"{run.verdict} when last run on a GPU"


def ran_on_gpu(result: "ScenarioEntry") -> bool:
    """A clean control has had its GPUs read back, and has computed the right result on them."""
    from harness.diagnosis.outcome import Outcome  # slow to import, and `list` needs none of it

    return result.gpus > 0 and any(run.outcome == Outcome.CLEAN for run in result.runs)


def record(
    entry: LoadedScenario, result: "ScenarioEntry", gpus: str, versions: Mapping[str, str]
) -> None:
    run = GpuRun(
        verdict=result.verdict.value,
        date=date.today().isoformat(),
        gpus=gpus,
        versions=dict(versions),
        not_run=[one.case for one in result.not_run],
        digest=_digest(entry),
    )
    with locks.locked(locks.in_cache("gpu-runs")):  # xdist workers share the file
        runs = {**_read(file_of(entry)), result.id: run}
        document = {name: asdict(runs[name]) for name in sorted(runs)}
        output.write(file_of(entry), json.dumps(document, indent=2) + "\n")


def check_recordable(entry: LoadedScenario) -> None:
    """Raises InputError now if `record` would fail once the work is done."""
    _read(file_of(entry))
    if not output.is_writable(str(file_of(entry))):
        raise InputError(
            f"cannot write {file_of(entry)}", "Use --record in a checkout of your own."
        )


def _read(file: Path) -> dict[str, GpuRun]:
    if not file.exists():
        return {}
    try:
        return typed_json.build(
            dict[str, GpuRun], typed_json.parse(paths.read_at_most(file, mebibytes=1))
        )
    except (OSError, typed_json.Misshapen) as error:
        cause = f"{file} cannot be read: {one_line(error)}"
        raise InputError(cause, "Restore it, or delete it and record the runs again.") from None


def _digest(entry: LoadedScenario) -> str:
    sources = [entry.path.read_text(encoding="utf-8", errors="replace"), dict(entry.files)]
    return hashlib.sha256(json.dumps(sources, sort_keys=True).encode()).hexdigest()[:16]
