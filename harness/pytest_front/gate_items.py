"""Judges items by the gate, one scenario at a time, for `pytest --profile`."""

from collections.abc import Sequence
from dataclasses import replace

from harness.gate.gate import Gate
from harness.pytest_front.summary import Judgement
from harness.reports.summary import summarise
from harness.reports.terminal import section_lines
from harness.results.document import NOTHING_JUDGED
from harness.results.result import Status, Verdict
from harness.results.results_file import to_json
from harness.scenario.catalogue import LoadedScenario


class GateItems:
    def __init__(self, target: str, gate: Gate) -> None:
        self._target = target
        self._gate = gate

    def judge(
        self, entry: LoadedScenario, following: Sequence[LoadedScenario]
    ) -> tuple[Judgement, str]:
        """Nothing is started ahead: a production case has the host to itself."""
        name = entry.scenario.id
        if not entry.scenario.production:
            reason = "it has no production case, and so does not gate"
            return self._judgement(name, Verdict.NOT_APPLICABLE, Status.SKIP, [reason]), reason
        results = self._gate.judge([entry])
        assert results.gate
        saved = to_json(results, indent=None)
        # That nothing was judged is for the summary to say, once it has seen every item.
        findings = tuple(one for one in results.gate.findings if one.id != NOTHING_JUDGED)
        counts = findings == results.gate.findings
        results = replace(results, gate=replace(results.gate, findings=findings))
        (scenario,), report = results.scenarios, summarise([results])
        skipped = results.status_of(scenario) == Status.SKIP and report.status != Status.FAIL
        status = Status.SKIP if skipped else report.status
        lines = section_lines(report.opening) or [scenario.reason]
        judgement = self._judgement(name, scenario.verdict, status, lines)
        judgement |= Judgement(closing=section_lines(report.closing), results=saved, counts=counts)
        return judgement, scenario.reason if skipped else "\n".join([report.headline, *lines])

    def _judgement(
        self, name: str, verdict: Verdict, status: Status, lines: list[str]
    ) -> Judgement:
        return Judgement(
            verdict=verdict.value,
            status=status.value,
            headline=f"{name}: {verdict.value} ({self._target})",
            details=[f"  {line}".rstrip() for line in lines],
        )
