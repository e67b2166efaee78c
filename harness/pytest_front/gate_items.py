"""Judges items by the gate, for `pytest --profile`: a scenario each, and one the image itself."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.checks.observation import CHECKS
from harness.gate.gate import Gate
from harness.pytest_front.summary import IMAGE, Judgement
from harness.reports.summary import summarise
from harness.reports.terminal import section_lines
from harness.results.document import NOTHING_JUDGED, ResultsFile
from harness.results.result import Status, Verdict
from harness.results.results_file import to_json
from harness.scenario.catalogue import LoadedScenario, is_built_in

_VERDICTS = {Status.PASS: Verdict.PASSED, Status.FAIL: Verdict.FAILED}


class GateItems:
    def __init__(self, target: str, gate: Gate, left_out: Sequence[str]) -> None:
        self._target = target
        self._gate = gate
        self._left_out = left_out

    def judge(
        self, entry: LoadedScenario | None, following: Iterable[LoadedScenario]
    ) -> tuple[Judgement, str]:
        if entry and not entry.scenario.production:
            name, reason = entry.scenario.id, "it has no production case, and so does not gate"
            return self._judgement(name, Verdict.NOT_APPLICABLE, Status.SKIP, []), reason
        subjects, checks = ([entry], ()) if entry else ([], CHECKS)
        self._gate.start(
            [*subjects, *(one for one in following if one.scenario.production)], checks
        )
        results = self._gate.judge(subjects, checks, self._left_out)
        if entry and results.gate and not is_built_in(entry):  # or the command would not find it
            options = (*results.gate.options, f"--scenarios={entry.path.parent}")
            results = replace(results, gate=replace(results.gate, options=options))
        return self._told(results)

    def _told(self, whole: ResultsFile) -> tuple[Judgement, str]:
        assert whole.gate
        # That nothing was judged is for the summary to say, once it has seen every item.
        findings = tuple(one for one in whole.gate.findings if one.id != NOTHING_JUDGED)
        results = replace(whole, gate=replace(whole.gate, findings=findings))
        report, counts = summarise([results]), findings == whole.gate.findings
        name, reason = IMAGE, ""
        verdict, skipped = _VERDICTS.get(report.status, Verdict.INCONCLUSIVE), False
        for scenario in results.scenarios:
            name, verdict, reason = scenario.id, scenario.verdict, scenario.reason
            skipped = results.status_of(scenario) == Status.SKIP and report.status != Status.FAIL
        lines = section_lines(report.opening)
        judgement = self._judgement(name, verdict, Status.SKIP if skipped else report.status, lines)
        judgement |= Judgement(results=to_json(whole, indent=None), counts=counts)
        return judgement, reason if skipped else "\n".join([report.headline, *lines])

    def _judgement(
        self, name: str, verdict: Verdict, status: Status, lines: list[str]
    ) -> Judgement:
        return Judgement(
            is_gate=True,
            verdict=verdict.value,
            status=status.value,
            headline=f"{name}: {verdict.value} ({self._target})",
            details=[f"  {line}".rstrip() for line in lines],
        )
