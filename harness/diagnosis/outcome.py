"""The outcome of one run: a pure function of its record."""

import math
import re
import sys
from enum import Enum
from typing import Any, NamedTuple

from harness.core.log import REACH, first_match, lines_of, plain
from harness.core.record import RankReport, Record
from harness.diagnosis.readback import mismatches
from harness.scenario.symptom import (
    Crash,
    Evidence,
    Hang,
    Noise,
    Symptom,
    WrongResult,
    evidence_of,
    has_text,
    matching_line,
)


class Outcome(str, Enum):
    CLEAN = "clean"
    SYMPTOM = "symptom"
    NOISY = "noisy"
    WRONG_RESULT = "wrong-result"
    OTHER_FAILURE = "other-failure"
    TIMEOUT = "timeout"
    INVALID = "invalid"


class Finding(NamedTuple):
    outcome: Outcome
    # The log line, or the fact, that the outcome rests on.
    detail: str = ""


_MISSING_EVIDENCE: dict[Evidence, str] = {
    "oom-kill": "the cgroup counted no OOM kill",
    "memory-full": "the cgroup did not reach its memory limit without an OOM kill",
    "shm-full": "/dev/shm was never seen full",
}
# torch announces a worker's error with "RuntimeError: Caught ...", and gives the real one below.
ERROR_LINE = re.compile(r"(Error|Exception|\berror): (?!Caught )")


def reproducing_outcome(symptom: Symptom) -> Outcome:
    return Outcome.NOISY if isinstance(symptom, Noise) else Outcome.SYMPTOM


def assess(record: Record, symptom: Symptom, control: Record | None = None) -> Finding:
    """`control` is the record whose results a noisy run must equal."""
    outcome, detail = _assessed(record, symptom, control)
    return Finding(outcome, plain(detail).replace("\n", " "))


def _assessed(record: Record, symptom: Symptom, control: Record | None) -> Finding:
    if record.readback is None:
        return Finding(Outcome.INVALID, _with_error("the limits were never read back", record))
    if wrong_limits := mismatches(record.spec.limits, record.readback):
        return Finding(Outcome.INVALID, "; ".join(wrong_limits))
    if record.lost:
        return Finding(Outcome.INVALID, record.lost)
    stacks = lines_of(plain(record.stacks)) if isinstance(symptom, Hang) else []
    line = matching_line(symptom, [*record.lines, *stacks])
    text_fits = line is not None or not has_text(symptom)
    evidence = evidence_of(symptom)
    evidence_fits = evidence is None or _holds(evidence, record)
    kind, otherwise = _ending(record, line, control)
    if kind is None or not isinstance(symptom, kind) or not text_fits:
        return otherwise
    if evidence and not evidence_fits:
        return Finding(otherwise.outcome, f"{_MISSING_EVIDENCE[evidence]}: {otherwise.detail}")
    return Finding(Outcome.SYMPTOM, line or otherwise.detail)


def shown_line(record: Record, symptom: Symptom) -> str | None:
    """The symptom's text, if its evidence is there too, however the run ended."""
    evidence = evidence_of(symptom)
    fits = evidence is None or _holds(evidence, record)
    return matching_line(symptom, record.lines) if fits else None


def _ending(
    record: Record, line: str | None, control: Record | None
) -> tuple[type[Symptom] | None, Finding]:
    """Which kind of symptom this ending could be, and what it is otherwise."""
    if record.timed_out:
        return None if record.stuck is False else Hang, Finding(Outcome.TIMEOUT, _lateness(record))
    if record.exit_code is None:
        return None, Finding(Outcome.OTHER_FAILURE, "its exit code was lost")
    kills = f" after {record.oom_kills} OOM kill(s)" if record.oom_kills else ""
    if record.exit_code != 0:
        ending = f"exit {record.exit_code}{kills}"
        return Crash, Finding(Outcome.OTHER_FAILURE, _with_error(ending, record, line))
    if kills:
        return None, Finding(Outcome.OTHER_FAILURE, f"exit 0{kills}")
    if lack := _lacking_reports(record):
        return None, Finding(Outcome.WRONG_RESULT, f"exit 0, but {lack}")
    for report in record.reports:
        if not _matches(report.result, report.expected, abs(report.tolerance)):
            return WrongResult, Finding(Outcome.WRONG_RESULT, _disagreement(report))
    if line is None:
        return None, Finding(Outcome.CLEAN)
    if control is not None and _results(record) != _results(control):
        return None, Finding(Outcome.WRONG_RESULT, f"the result is not the control's: {line}")
    return None, Finding(Outcome.NOISY, line)


def _lacking_reports(record: Record) -> str | None:
    reported = sorted(report.rank for report in record.reports)
    if record.unread_report or reported == list(range(record.spec.ranks)):
        return record.unread_report
    return f"of {record.spec.ranks} rank(s) these reported: {reported}"


def _lateness(record: Record) -> str:
    if record.stuck:
        return f"stood still for {record.spec.patience:g} s"
    return f"still running after {record.spec.deadline:g} s"


def _holds(evidence: Evidence, record: Record) -> bool:
    if evidence == "oom-kill":
        return bool(record.oom_kills)
    if evidence == "memory-full":
        return bool(record.memory_limit_hits) and not record.oom_kills
    shm = record.spec.limits.shm
    return shm is not None and record.peak_shm >= shm


def _matches(result: Any, expected: Any, tolerance: float) -> bool:
    """Nothing matches None (which NaN arrives as) or an empty value: such a check cannot fail."""
    if isinstance(expected, dict) and isinstance(result, dict) and result.keys() == expected.keys():
        result, expected = [result[key] for key in expected], list(expected.values())
    if isinstance(expected, list) and isinstance(result, list):
        pairs = zip(result, expected, strict=False)
        same_length = len(result) == len(expected) > 0
        return same_length and all(_matches(got, wanted, tolerance) for got, wanted in pairs)
    if {type(result), type(expected)} in ({float}, {int, float}):
        finite = max(abs(result), abs(expected)) <= sys.float_info.max
        return finite and math.isclose(result, expected, rel_tol=tolerance, abs_tol=tolerance / 100)
    return expected not in (None, "") and type(result) is type(expected) and result == expected


def _results(record: Record) -> dict[int, Any]:
    return {report.rank: report.result for report in record.reports}


def _disagreement(report: RankReport) -> str:
    return f"rank {report.rank} computed {report.result!s:.80}, not {report.expected!s:.80}"


def _with_error(ending: str, record: Record, line: str | None = None) -> str:
    """Adds the first line that reads like an error, since later ones are mostly its cascade."""
    last = (text[-2 * REACH :] for text in reversed(record.lines) if text.strip("-=*"))
    quoted = line or first_match([ERROR_LINE], record.lines) or next(last, None)
    return f"{ending}: {quoted}" if quoted else ending
