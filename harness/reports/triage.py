"""What triage found, for a terminal and as JSON."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.diagnosis.triage import Match, Triage
from harness.reports.printable import printable_line
from harness.reports.wording import settings_of
from harness.scenario.symptom import Evidence, Noise, evidence_of

_CHECKS: dict[Evidence, str] = {
    "oom-kill": "an OOM kill at that time, in `dmesg -T` on the host or in the cgroup's "
    "memory.events, and memory use that rose as described",
    "memory-full": "the cgroup at its memory limit at that time, with no OOM kill",
    "shm-full": "`df /dev/shm` at 100% in the container while the job runs, and room on its disks",
}


def document(found: Triage, folders: Sequence[Path]) -> dict[str, object]:
    return {
        "matches": [_entry(match, folders) for match in found.matches],
        "unexplained": found.unexplained,
        "aftermath": [{"id": one.scenario.id, "line": one.line} for one in found.aftermath],
    }


def text(found: Triage, folders: Sequence[Path]) -> str:
    return "\n".join(map(printable_line, _lines(found, folders)))


def _entry(match: Match, folders: Sequence[Path]) -> dict[str, object]:
    return {
        "id": match.scenario.id,
        "line": match.line,
        "confidence": match.confidence,
        "title": match.scenario.title,
        "basis": "symptom" if match.is_symptom else "clue",
        "doubts": list(match.doubts),
        "confirm": _confirmation(match),
        "command": _command(match, folders),
    }


def _lines(found: Triage, folders: Sequence[Path]) -> Iterator[str]:
    if found.matches:
        yield from _in_full(found.matches[0], folders)
    else:
        yield "no match: the log has no scenario's signature as the cause of a failure"
    if others := found.matches[1:]:
        yield from ("", "Also possible:")
    for match in others:
        yield f"  {match.scenario.id} ({match.confidence}): {match.scenario.title}"
        if match.line != found.matches[0].line:
            yield f"    | {match.line}"
    if found.unexplained:
        yield from ("", "No scenario has the log's first error as its signature:")
        yield f"    | {found.unexplained}"
    for match in found.aftermath:
        yield f"  This came later, so it is not taken for {match.scenario.id}:"
        yield f"    | {match.line}"


def _in_full(match: Match, folders: Sequence[Path]) -> Iterator[str]:
    scenario = match.scenario
    yield f"{scenario.id} ({match.confidence} confidence): {scenario.title}"
    yield f"    | {match.line}"
    is_noise = isinstance(scenario.symptom, Noise)
    rows = {
        "cause": [scenario.mechanism] if scenario.mechanism else [],
        "note": ["This is noise: if the job failed, it failed of something else."] * is_noise,
        "doubt": match.doubts,
        "confirm": [_confirmation(match)],
        "fixes": [f"{name}: {settings_of(fix)}" for name, fix in scenario.fixes.items()],
        "prove": [_command(match, folders)],
    }
    for label, entries in rows.items():
        for index, entry in enumerate(entries):
            yield f"  {'' if index else label:<8} {entry}"


def _confirmation(match: Match) -> str:
    if evidence := evidence_of(match.scenario.symptom):
        return _CHECKS[evidence]
    fault = settings_of(match.scenario.fault)
    return f"your job has the like of the scenario's fault ({fault}), and a fix ends the failure"


def _command(match: Match, folders: Sequence[Path]) -> str:
    own = (word for folder in folders for word in ("--scenarios", str(folder)))
    return shlex.join(["ddp-harness", "run", match.scenario.id, *own, "--target", "YOUR_IMAGE"])
