"""A judged scenario, and what it means for pytest and for the exit code."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from harness.model.outcome import Outcome
from harness.model.verdict import NotRun, Run, Verdict


class Status(str, Enum):
    PASS = "pass"
    SKIP = "skip"
    FAIL = "fail"
    CANNOT_TELL = "cannot-tell"


@dataclass(frozen=True, kw_only=True)
class Result:
    id: str
    target: str
    # On the reference stack it is the scenario that is under test, not the target.
    on_reference: bool = False
    runtime: str | None = None
    verdict: Verdict
    reason: str
    runs: tuple[Run, ...] = ()
    not_run: tuple[NotRun, ...] = ()

    @property
    def myths_not_disproved(self) -> list[Run]:
        undisproved = (Outcome.CLEAN, Outcome.INVALID)
        return [run for run in self.runs if run.case.kind == "myth" and run.outcome in undisproved]

    @property
    def status(self) -> Status:
        if self.verdict == Verdict.UNSUPPORTED:
            return Status.SKIP
        if self.verdict == Verdict.INCONCLUSIVE:
            return Status.CANNOT_TELL
        if self.on_reference:
            sound = self.verdict == Verdict.REPRODUCED and not self.myths_not_disproved
            return Status.PASS if sound else Status.FAIL
        if self.verdict == Verdict.NOT_APPLICABLE:
            return Status.SKIP
        return Status.FAIL if self.verdict in (Verdict.BROKEN, Verdict.FIX_FAILED) else Status.PASS


def exit_code(statuses: Iterable[Status]) -> int:
    seen = set(statuses)
    if Status.FAIL in seen:
        return 1
    return 3 if Status.CANNOT_TELL in seen or Status.PASS not in seen else 0
