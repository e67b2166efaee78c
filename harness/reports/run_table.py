"""A scenario's runs as a table of plain text: each case's outcome, and the line it rests on."""

from collections.abc import Iterable

from harness.diagnosis.outcome import Outcome
from harness.reports.labels import AS_INTENDED, stand_in_note
from harness.reports.terms import terms_in
from harness.results.document import RunEntry, ScenarioEntry
from harness.results.result import Verdict

_DETAIL_WIDTH = 200


def run_table(scenario: ScenarioEntry, already_said: str = "") -> list[str]:
    rows = []
    for run in scenario.runs:
        remark = _remark(run, already_said)
        rows.append((run.case, f"{run.outcome.value:<8} {run.seconds:4.1f}s  {remark}"))
        if run.nodes and run.outcome != Outcome.CLEAN:
            rows.append(("", f"{'':<16}{run.endings}"))
    if scenario.verdict != Verdict.UNSUPPORTED:
        rows += [(entry.case, f"not run: {entry.reason}") for entry in scenario.not_run]
    width = max((len(case) for case, _ in rows), default=0)
    lines = [f"{case:<{width}}  {rest}".rstrip() for case, rest in rows]
    return [*filter(None, [stand_in_note(scenario)]), *lines]


def terms_of(scenarios: Iterable[ScenarioEntry]) -> dict[str, str]:
    """The words of ours in their tables, apart from whatever a log says."""
    words = []
    for one in scenarios:
        words += [stand_in_note(one).partition(":")[0]]
        words += [word for run in one.runs for word in (run.kind, run.outcome.value)]
    return terms_in(" ".join(words))


def clipped(line: str) -> str:
    return line if len(line) <= _DETAIL_WIDTH else line[: _DETAIL_WIDTH - 3] + "..."


def _remark(run: RunEntry, already_said: str) -> str:
    if run.outcome == Outcome.ABORTED:
        return clipped(AS_INTENDED + (run.detail and f": {run.detail}"))
    is_myth = run.kind == "myth"
    if is_myth and run.outcome == Outcome.CLEAN:
        return "note: this myth works here"
    if is_myth and run.outcome not in (Outcome.SYMPTOM, Outcome.NOISY):
        return clipped(f"note: not the symptom: {run.detail}")
    return "" if run.detail in already_said else clipped(run.detail)
