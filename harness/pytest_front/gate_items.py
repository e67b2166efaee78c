"""The gate, one scenario at a time, for `pytest --profile`."""

from collections.abc import Sequence
from dataclasses import replace

from harness.gate.gate import Gate
from harness.gate.options import GateOptions
from harness.pytest_front.summary import Judgement
from harness.reports.summary import summarise
from harness.reports.terminal import section_lines
from harness.results.document import NOTHING_JUDGED
from harness.results.result import Status
from harness.results.results_file import to_json
from harness.results.verdict import Verdict
from harness.runner.runners import Runners
from harness.scenario import catalogue


class GateItems:
    def __init__(
        self,
        target: str,
        runners: Runners,
        entries: Sequence[catalogue.LoadedScenario],
        options: GateOptions,
    ) -> None:
        self._target = target
        self._runners = runners
        # With -k too, a failure is recognised by the symptoms of the whole catalogue.
        known = {entry.scenario.id: entry for entry in [*catalogue.built_in(), *entries]}
        self._gate = Gate(runners, list(known.values()), options, progress=lambda _: None)

    def close(self) -> None:
        self._runners.close()

    def judge(
        self, entry: catalogue.LoadedScenario, following: Sequence[catalogue.LoadedScenario]
    ) -> tuple[Judgement, str]:
        """Nothing is started ahead: a production case has the host to itself."""
        name = entry.scenario.id
        if not entry.scenario.production:
            reason = "it has no production case, and so does not gate"
            return self._judgement(name, Verdict.NOT_APPLICABLE, Status.SKIP, [reason]), reason
        results = self._gate.judge([entry], [entry])
        assert results.gate
        saved = to_json(results, indent=None)
        # That nothing was judged is for the summary to say, once it has seen every item.
        findings = tuple(one for one in results.gate.findings if one.id != NOTHING_JUDGED)
        results = replace(results, gate=replace(results.gate, findings=findings))
        (scenario,), report = results.scenarios, summarise([results])
        skipped = results.status_of(scenario) == Status.SKIP and report.status != Status.FAIL
        status = Status.SKIP if skipped else report.status
        lines = section_lines(report.opening) or [scenario.reason]
        judgement = self._judgement(name, scenario.verdict, status, lines)
        judgement["closing"] = section_lines(report.closing)
        judgement["results"] = saved
        return judgement, scenario.reason if skipped else "\n".join([report.headline, *lines])

    def _judgement(
        self, name: str, verdict: Verdict, status: Status, lines: list[str]
    ) -> Judgement:
        return Judgement(
            target=self._target,
            verdict=verdict.value,
            status=status.value,
            headline=f"{name}: {verdict.value} ({self._target})",
            details=[f"  {line}".rstrip() for line in lines],
        )
