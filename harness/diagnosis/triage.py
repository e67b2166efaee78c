"""Which scenarios a job's logs point to, the likeliest first, and how far to trust each."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from harness.diagnosis import errors
from harness.diagnosis.cause import Suspicion
from harness.diagnosis.first_error import FirstError, first_of_log, in_order
from harness.diagnosis.scan import Hit, pages
from harness.diagnosis.signs import Kind, is_wait, is_warning, signs_on
from harness.diagnosis.speakers import INNER_LAUNCHER
from harness.inside.reading import REACH
from harness.scenario.declaration import Scenario, clues_of, weak_patterns
from harness.scenario.symptom import Crash, Noise, evidence_of, patterns_of

Confidence = Literal["high", "medium", "low"]

# As faulthandler prints it of a process that is stuck.
_STACK_FRAME = re.compile(r'", line \d+ in \S+$')


@dataclass(frozen=True)
class Match:
    scenario: Scenario
    line: str
    file: str
    # Whether the line is the scenario's symptom, and not just a clue.
    is_symptom: bool
    # The other scenarios whose symptom it is.
    rivals: tuple[str, ...]
    doubts: tuple[str, ...]
    # The other matches that have no better line than this one.
    family: tuple[str, ...] = ()

    @property
    def confidence(self) -> Confidence:
        if not self.is_symptom or len(self.doubts) > 1:
            return "low"
        return "medium" if self.doubts else "high"


@dataclass(frozen=True)
class Triage:
    matches: tuple[Match, ...]
    # That of each file which has one. The first is the job's.
    first_errors: tuple[FirstError, ...]
    # The job's first error, unless a scenario accounts for it.
    unexplained: str | None
    # Waits that came after that error, and so are no evidence of their own scenarios.
    aftermath: tuple[Match, ...]
    # Other signs that are too weak to be offered beside that error.
    set_aside: tuple[Match, ...]


class Findings(NamedTuple):
    """All that is kept of one file."""

    file: str
    hits: dict[str, Hit]
    first_error: FirstError | None
    # The patterns whose line was raised only because a wait had failed.
    after_a_wait: set[str]
    length: int


class _Line(NamedTuple):
    # Of its file, in the order of their first errors, and within that file.
    position: tuple[int, int]
    file: str
    text: str
    kind: Kind | None
    # It is a warning, and the job printed much more after it.
    was_outlived: bool


@dataclass(frozen=True)
class _Suspect:
    scenario: Scenario
    symptoms: list[_Line]
    # The lines that speak for it, the most telling first: its symptoms, or else its clues.
    leads: list[_Line]
    # How many of its patterns count.
    weight: int
    # Whether one of those is in the job's first error.
    explains: bool

    @property
    def position(self) -> tuple[int, int]:
        return min(self.leads).position

    @property
    def is_noise(self) -> bool:
        return isinstance(self.scenario.symptom, Noise)

    def shows_only(self, *kinds: Kind) -> bool:
        return all(lead.kind in kinds for lead in self.leads)


def triage(log: io.TextIOBase, known: Sequence[Scenario]) -> Triage:
    return weighed([findings_in(log, "", known)], known)


def likeliest(log: str, known: Sequence[Scenario]) -> Suspicion | None:
    matches = triage(io.StringIO(log), known).matches
    return next((Suspicion(one.scenario.id, one.confidence, one.line) for one in matches), None)


def patterns_sought(known: Sequence[Scenario]) -> list[str]:
    return [*errors.PATTERNS, *_signatures(known)]


def findings_in(log: io.TextIOBase, file: str, known: Sequence[Scenario]) -> Findings:
    unseen = dict.fromkeys([INNER_LAUNCHER, *_signatures(known)])
    crashes = set(_crash_patterns(known))
    search, length = errors.ErrorSearch(), 0
    hits: dict[str, Hit] = {}
    for page in pages(log, [*errors.PATTERNS, *unseen]):
        hits |= (new := page.first_hits(unseen))
        for pattern in new:
            del unseen[pattern]
        search.read(page, (new[pattern] for pattern in crashes & new.keys()))
        length = page.end
    is_nested = hits.pop(INNER_LAUNCHER, None) is not None
    first = first_of_log(
        search.errors, file=file, length=length, patterns=hits, is_nested=is_nested
    )
    sequels = "\n".join(s for e in search.errors if e.kind == "wait" for s in e.passage.sequels)
    after_a_wait = {pattern for pattern, hit in hits.items() if hit.line.strip(". ") in sequels}
    return Findings(file, hits, first, after_a_wait, length)


def weighed(findings: Sequence[Findings], known: Sequence[Scenario]) -> Triage:
    firsts = in_order([one.first_error for one in findings if one.first_error])
    error = firsts[0] if firsts else None
    lines = _first_lines(findings, firsts)
    suspects = [suspect for one in known if (suspect := _suspect(one, lines, error)).leads]
    is_explained = any(one.explains for one in suspects)
    weak = [one for one in suspects if error and _is_outweighed(one, error, is_explained)]
    offered = [one for one in suspects if one not in weak]
    matches = {one.scenario.id: _match(one, offered, error) for one in offered}
    ranked = sorted(offered, key=lambda one: _rank(one, offered, matches))
    waits = [one for one in weak if one.shows_only("wait") and error and _follows(one, error)]
    return Triage(
        matches=tuple(matches[one.scenario.id] for one in ranked),
        first_errors=tuple(firsts),
        unexplained=error.line if error and error.kind != "message" and not is_explained else None,
        aftermath=tuple(_match(one, weak, error) for one in waits),
        set_aside=tuple(_match(one, weak, error) for one in weak if one not in waits),
    )


def _signatures(known: Iterable[Scenario]) -> Iterator[str]:
    for scenario in known:
        yield from (pattern.pattern for pattern in patterns_of(scenario.symptom))
        yield from (text for clue in clues_of(scenario) for text in (*clue.present, *clue.absent))


def _crash_patterns(known: Iterable[Scenario]) -> Iterator[str]:
    for scenario in known:
        if isinstance(scenario.symptom, Crash):
            patterns = {one.pattern for one in patterns_of(scenario.symptom)}
            yield from patterns - weak_patterns(scenario)


def _first_lines(findings: Sequence[Findings], firsts: Sequence[FirstError]) -> dict[str, _Line]:
    """For each pattern. The files of one job are read as one log, the first error's file first."""
    numbers = {one.file: number for number, one in enumerate(firsts)}
    lines: dict[str, _Line] = {}
    ordered = sorted(findings, key=lambda one: numbers.get(one.file, len(numbers)))
    for number, (file, hits, _, after_a_wait, length) in enumerate(ordered):
        for pattern in hits.keys() - lines.keys():
            hit = hits[pattern]
            kind = "wait" if pattern in after_a_wait else _kind_of(hit)
            was_outlived = is_warning(hit.line) and length - hit.place > 2 * REACH
            lines[pattern] = _Line((number, hit.place), file, hit.line, kind, was_outlived)
    return lines


def _kind_of(hit: Hit) -> Kind | None:
    if is_wait(hit.line) or _STACK_FRAME.search(hit.line):
        return "wait"
    return next((sign.kind for sign, _ in signs_on(hit)), None)


def _suspect(scenario: Scenario, lines: Mapping[str, _Line], error: FirstError | None) -> _Suspect:
    declared = clues_of(scenario)
    clues = [c for c in declared if lines.keys() >= {*c.present} and not lines.keys() & c.absent]
    weak = weak_patterns(scenario, clues)
    patterns = (one.pattern for one in patterns_of(scenario.symptom))
    symptoms = [text for text in patterns if text in lines and text not in weak]
    leads = symptoms or [clue.present[0] for clue in clues]
    counted = {*symptoms, *(text for clue in clues for text in clue.present)}
    explains = error is not None and any(
        text in error.matched or lines[text].position == (0, error.place) for text in counted
    )
    shown = ([lines[text] for text in texts] for texts in (symptoms, leads))
    return _Suspect(scenario, next(shown), next(shown), len(counted), explains)


def _follows(suspect: _Suspect, error: FirstError) -> bool:
    return suspect.position > (0, error.place)


def _is_long_after(suspect: _Suspect, error: FirstError) -> bool:
    file, place = suspect.position
    return file == 0 and place > error.place + errors.HORIZON


def _is_outweighed(suspect: _Suspect, error: FirstError, is_explained: bool) -> bool:
    """By the first error. Behind a scenario that explains that, a low match misleads nobody."""
    if suspect.explains:
        return False
    # An error that the job outlived by so much may have been caught.
    if suspect.shows_only("death") and _is_long_after(suspect, error):
        return False
    if not error.is_cause:
        is_later = error.kind in ("wait", "stop") and _follows(suspect, error)
        return is_later and suspect.shows_only("stop", "exit")
    if not suspect.symptoms or suspect.is_noise or suspect.shows_only("wait"):
        return not is_explained
    is_warned = all(is_warning(lead.text) for lead in suspect.leads)
    return is_warned or suspect.shows_only("wait", "stop", "exit", "death")


def _rank(
    suspect: _Suspect, suspects: Sequence[_Suspect], matches: Mapping[str, Match]
) -> tuple[object, ...]:
    """Noise fails no job. A family stays together, and stands where its best member would."""
    match = matches[suspect.scenario.id]
    family = [one for one in suspects if one is suspect or one.scenario.id in match.family]
    return (
        suspect.is_noise,
        min(get_args(Confidence).index(matches[one.scenario.id].confidence) for one in family),
        not any(one.explains for one in family),
        all(one.shows_only("wait") for one in family),
        not any(one.symptoms for one in family),
        min(one.position for one in family),
        # Within the family, the rest of the log decides if it can.
        not suspect.symptoms,
        -suspect.weight,
        len(match.doubts),
        suspect.scenario.id,
    )


def _match(suspect: _Suspect, suspects: Sequence[_Suspect], error: FirstError | None) -> Match:
    line = _best_line(suspect, suspects)
    rivals = _rivals(suspect, line, suspects)
    others = (one for one in suspects if one is not suspect)
    return Match(
        scenario=suspect.scenario,
        line=line.text,
        file=line.file,
        is_symptom=bool(suspect.symptoms),
        rivals=rivals,
        doubts=tuple(_doubts(suspect, rivals, error)),
        family=tuple(o.scenario.id for o in others if _is_on(_best_line(o, suspects), [line])),
    )


def _best_line(suspect: _Suspect, suspects: Sequence[_Suspect]) -> _Line:
    return min(suspect.leads, key=lambda lead: bool(_rivals(suspect, lead, suspects)))


def _rivals(suspect: _Suspect, line: _Line, suspects: Sequence[_Suspect]) -> tuple[str, ...]:
    return tuple(o.scenario.id for o in suspects if o is not suspect and _is_on(line, o.symptoms))


def _is_on(line: _Line, others: Iterable[_Line]) -> bool:
    """Two patterns may quote different parts of one long line."""
    return any(line.position == other.position for other in others)


def _doubts(suspect: _Suspect, rivals: Sequence[str], error: FirstError | None) -> Iterator[str]:
    scenario = suspect.scenario
    if not suspect.symptoms:
        yield "the line is a clue, and can have other causes"
    if evidence := evidence_of(scenario.symptom):
        yield f"a log cannot show {_UNSEEN[evidence]}"
    if rivals:
        yield f"{' and '.join(rivals)} print{'' if rivals[1:] else 's'} the same line"
    if suspect.shows_only("wait"):
        yield "a rank also waits like this for one that has died or is slow"
    if not suspect.is_noise and all(lead.was_outlived for lead in suspect.leads):
        yield "the line is a warning, and the job went on after it"
    if error and error.is_cause and not suspect.explains:
        yield "the first error is another one, from which this may only follow"
    if scenario.trigger != "confirmed":
        yield "no report confirms this trigger"
    elif scenario.stand_in:
        yield "its reproduction imitates the real cause"


_UNSEEN = {
    "oom-kill": "who sent a SIGKILL, or what filled the memory",
    "memory-full": "that memory was full",
    "shm-full": "whether /dev/shm or a disk was full",
    "loopback-listener": "on which address a rank was listening",
    "unanswered-connection": "that a connection went unanswered",
    "unacknowledged-data": "that large frames were lost",
    "struck-node": "what became of the other node",
}
