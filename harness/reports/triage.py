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
    "loopback-listener": "`getent hosts $(hostname)` gives a 127.x address on a node, and while "
    "the job waits `ss -ltnp` shows a rank listening there",
    "unanswered-connection": "while the job waits, `ss -tn state syn-sent` shows a rank calling a "
    "peer's port and getting no answer",
    "unacknowledged-data": "`ping -M do -s 8000 PEER` gets no answer where a plain ping does, and "
    "`ss -ti` shows a rank retransmitting",
    "struck-node": "the node at that address went down or was evicted just then, and its own log "
    "ends with no error",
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
        elif match.is_symptom and _is_told_apart(match, found.matches[0]):
            yield f"    to tell: {_confirmation(match)}"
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


def _is_told_apart(match: Match, first: Match) -> bool:
    """By evidence of its own, from a scenario that prints the same line."""
    return evidence_of(match.scenario.symptom) not in (None, evidence_of(first.scenario.symptom))


def _confirmation(match: Match) -> str:
    if evidence := evidence_of(match.scenario.symptom):
        return _CHECKS[evidence]
    fault = settings_of(match.scenario.fault)
    return f"your job has the like of the scenario's fault ({fault}), and a fix ends the failure"


def _command(match: Match, folders: Sequence[Path]) -> str:
    own = (word for folder in folders for word in ("--scenarios", str(folder)))
    return shlex.join(["ddp-harness", "run", match.scenario.id, *own, "--target", "YOUR_IMAGE"])
