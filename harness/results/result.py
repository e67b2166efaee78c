"""What a verdict means for pytest and for the exit code. `ResultsFile.status_of` gives it."""

from collections.abc import Iterable
from enum import Enum


class Status(str, Enum):
    PASS = "pass"
    SKIP = "skip"
    FAIL = "fail"
    CANNOT_TELL = "cannot-tell"

    @property
    def is_problem(self) -> bool:
        return self in (Status.FAIL, Status.CANNOT_TELL)


def overall(statuses: Iterable[Status]) -> Status:
    seen = set(statuses)
    if Status.FAIL in seen:
        return Status.FAIL
    sure = Status.PASS in seen and Status.CANNOT_TELL not in seen
    return Status.PASS if sure else Status.CANNOT_TELL


def exit_code(statuses: Iterable[Status]) -> int:
    return {Status.PASS: 0, Status.FAIL: 1, Status.CANNOT_TELL: 3}[overall(statuses)]
