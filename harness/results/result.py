"""A judged scenario, and what it means for pytest and for the exit code."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum

from harness.diagnosis.outcome import Outcome
from harness.results.verdict import NotRun, Run, Verdict
from harness.scenario.devices import CUDA_REFERENCE, REFERENCE, Device

_BAD = (Verdict.BROKEN, Verdict.FIX_FAILED, Verdict.FAILED)
_UNDISPROVED = frozenset({Outcome.CLEAN, Outcome.INVALID})


class Status(str, Enum):
    PASS = "pass"
    SKIP = "skip"
    FAIL = "fail"
    CANNOT_TELL = "cannot-tell"


@dataclass(frozen=True, kw_only=True)
class Result:
    id: str
    title: str = ""
    target: str
    runtime: str | None = None
    # Where it was to run, and how many GPUs the scenario itself names.
    device: Device = "cpu"
    gpus: int = 0
    verdict: Verdict
    reason: str
    # What each fix sets, in words, and those that the target has baked in.
    fixes: Mapping[str, str] = field(default_factory=dict)
    workarounds: tuple[str, ...] = ()
    runs: tuple[Run, ...] = ()
    not_run: tuple[NotRun, ...] = ()

    @property
    def on_reference(self) -> bool:
        return is_reference(self.target, self.device, self.gpus)

    @property
    def myths_not_disproved(self) -> list[Run]:
        return [run for run in self.runs if run.case.kind == "myth" and run.outcome in _UNDISPROVED]

    @property
    def status(self) -> Status:
        myths = [run.outcome for run in self.runs if run.case.kind == "myth"]
        return status_of(self.verdict, self.on_reference, myths)


def is_reference(target: str, device: Device, gpus: int) -> bool:
    """A scenario has one reference stack, and none once --device has moved it to GPUs."""
    return target == CUDA_REFERENCE if gpus else target == REFERENCE and device == "cpu"


def status_of(verdict: Verdict, on_reference: bool, myths: Iterable[Outcome] = ()) -> Status:
    """On the reference stack it is the scenario that is under test, not the target."""
    if verdict in (Verdict.UNSUPPORTED, Verdict.BLOCKED):
        return Status.SKIP
    if verdict == Verdict.INCONCLUSIVE:
        return Status.CANNOT_TELL
    if on_reference:
        sound = verdict == Verdict.REPRODUCED and _UNDISPROVED.isdisjoint(myths)
        return Status.PASS if sound else Status.FAIL
    if verdict == Verdict.NOT_APPLICABLE:
        return Status.SKIP
    return Status.FAIL if verdict in _BAD else Status.PASS


def overall(statuses: Iterable[Status]) -> Status:
    seen = set(statuses)
    if Status.FAIL in seen:
        return Status.FAIL
    sure = Status.PASS in seen and Status.CANNOT_TELL not in seen
    return Status.PASS if sure else Status.CANNOT_TELL


def exit_code(statuses: Iterable[Status]) -> int:
    return {Status.PASS: 0, Status.FAIL: 1, Status.CANNOT_TELL: 3}[overall(statuses)]
