"""Which scenarios a log points to, the likeliest root cause first, and how far to trust each."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.diagnosis.cause import Suspicion
from harness.diagnosis.scan import Hit, first_hits
from harness.scenario.declaration import Scenario, clues_of, weak_patterns
from harness.scenario.symptom import Noise, evidence_of, patterns_of

Confidence = Literal["high", "medium", "low"]

# What the other ranks and the launcher say once a rank has failed, whatever it failed of.
_AFTERMATH = (
    r"[Tt]ime(?:d |-)?[Oo]ut|Connection (?:reset|closed)|Broken ?[Pp]ipe|SIGTERM|ChildFailed"
    r"|CalledProcess|exited unexpectedly"
)
_WAITING = re.compile(rf'{_AFTERMATH}|", line \d+ in \S+$')
# torch announces a worker's error with "RuntimeError: Caught ...", and gives the real one below.
_ERRORS = (
    rf"Error: (?<=\wError: )(?<!PipeError: )(?<!FailedError: )(?<!ProcessError: )"
    rf"(?!Caught |.{{0,200}}(?:{_AFTERMATH}))\S",
    r"Segmentation fault",
    r"Fatal Python error: ",
    r"NCCL WARN NET/IB ?: Got completion",
)


@dataclass(frozen=True)
class Match:
    scenario: Scenario
    line: str
    # Whether the line is the scenario's symptom, and not just a clue.
    is_symptom: bool
    # The other scenarios whose symptom it is.
    rivals: tuple[str, ...]
    doubts: tuple[str, ...]

    @property
    def confidence(self) -> Confidence:
        if not self.is_symptom or len(self.doubts) > 1:
            return "low"
        return "medium" if self.doubts else "high"


@dataclass(frozen=True)
class Triage:
    matches: tuple[Match, ...]
    # The log's first error, unless a scenario accounts for it or has failed before it.
    unexplained: str | None
    # Waits that came after that error, and so are no evidence of their own scenarios.
    aftermath: tuple[Match, ...]


@dataclass(frozen=True)
class _Suspect:
    scenario: Scenario
    symptoms: list[Hit]
    # The lines that speak for it, the most telling first: its symptoms, or else its clues.
    leads: list[Hit]
    # For each of its patterns that counts, the line.
    hits: list[Hit]

    @property
    def place(self) -> int:
        return min(self.leads).place

    @property
    def is_noise(self) -> bool:
        return isinstance(self.scenario.symptom, Noise)

    @property
    def only_waits(self) -> bool:
        return all(_WAITING.search(hit.line) for hit in self.leads)


def triage(log: io.TextIOBase, known: Sequence[Scenario]) -> Triage:
    hits = first_hits(log, patterns_sought(known))
    suspects = [suspect for one in known if (suspect := _suspect(one, hits)).leads]
    error = _unexplained(hits, suspects)
    matches: list[Match] = []
    aftermath: list[Match] = []
    for suspect in sorted(suspects, key=lambda one: _rank(one, suspects)):
        follows = error and suspect.only_waits and error.place < suspect.place
        (aftermath if follows else matches).append(_match(suspect, suspects))
    return Triage(tuple(matches), error.line if error else None, tuple(aftermath))


def likeliest(log: str, known: Sequence[Scenario]) -> Suspicion | None:
    matches = triage(io.StringIO(log), known).matches
    return next((Suspicion(one.scenario.id, one.confidence, one.line) for one in matches), None)


def patterns_sought(known: Sequence[Scenario]) -> list[str]:
    return [*_ERRORS, *(text for one in known for text in _signatures(one))]


def _signatures(scenario: Scenario) -> Iterator[str]:
    yield from (pattern.pattern for pattern in patterns_of(scenario.symptom))
    yield from (text for clue in clues_of(scenario) for text in (*clue.present, *clue.absent))


def _suspect(scenario: Scenario, hits: Mapping[str, Hit]) -> _Suspect:
    declared = clues_of(scenario)
    clues = [c for c in declared if hits.keys() >= {*c.present} and not hits.keys() & c.absent]
    weak = weak_patterns(scenario, clues)
    patterns = (one.pattern for one in patterns_of(scenario.symptom))
    symptoms = [text for text in patterns if text in hits and text not in weak]
    leads = symptoms or [clue.present[0] for clue in clues]
    counted = {*symptoms, *(text for clue in clues for text in clue.present)}
    return _Suspect(scenario, *([hits[t] for t in texts] for texts in (symptoms, leads, counted)))


def _unexplained(hits: Mapping[str, Hit], suspects: Sequence[_Suspect]) -> Hit | None:
    error = min((hits[pattern] for pattern in _ERRORS if pattern in hits), default=None)
    if error is None or any(hit.place == error.place for one in suspects for hit in one.hits):
        return None
    causes = (one for one in suspects if one.symptoms and not (one.is_noise or one.only_waits))
    return None if any(one.place < error.place for one in causes) else error


def _rank(suspect: _Suspect, suspects: Sequence[_Suspect]) -> tuple[int | str, ...]:
    """Noise fails no job, and a wait is for something else. Of the rest, the first is the root."""
    symptom_places = {hit.place for one in suspects for hit in one.symptoms}
    return (
        suspect.is_noise,
        suspect.only_waits,
        suspect.place not in symptom_places,
        suspect.place,
        # Several scenarios share this line. The rest of the log decides, if it can.
        -len(suspect.hits),
        not suspect.symptoms,
        len(_match(suspect, suspects).doubts),
        suspect.scenario.id,
    )


def _match(suspect: _Suspect, suspects: Sequence[_Suspect]) -> Match:
    def rivals_for(hit: Hit) -> tuple[str, ...]:
        others = (one for one in suspects if one is not suspect)
        return tuple(o.scenario.id for o in others if hit.place in (h.place for h in o.symptoms))

    hit = min(suspect.leads, key=lambda lead: bool(rivals_for(lead)))
    is_symptom, rivals = bool(suspect.symptoms), rivals_for(hit)
    doubts = tuple(_doubts(suspect, rivals))
    return Match(suspect.scenario, hit.line, is_symptom, rivals, doubts)


def _doubts(suspect: _Suspect, rivals: Sequence[str]) -> Iterator[str]:
    scenario = suspect.scenario
    if not suspect.symptoms:
        yield "the line is a clue, and can have other causes"
    if evidence := evidence_of(scenario.symptom):
        yield f"a log cannot show {_UNSEEN[evidence]}"
    if rivals:
        yield f"{' and '.join(rivals)} print{'' if rivals[1:] else 's'} the same line"
    if suspect.only_waits:
        yield "a rank also waits like this for one that has died or is slow"
    if scenario.trigger != "confirmed":
        yield "no report confirms this trigger"
    if scenario.stand_in:
        yield "it is reproduced with a stand-in for the hardware"


_UNSEEN = {
    "oom-kill": "who sent a SIGKILL, or what filled the memory",
    "memory-full": "that memory was full",
    "shm-full": "whether /dev/shm or a disk was full",
    "loopback-listener": "on which address a rank was listening",
    "unanswered-connection": "that a connection went unanswered",
    "unacknowledged-data": "that large frames were lost",
    "struck-node": "what became of the other node",
}
