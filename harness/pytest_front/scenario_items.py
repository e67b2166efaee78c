"""Judges items by their own cases. While pytest waits for one, those that come next run too."""

from collections.abc import Generator, Iterable

from harness.pytest_front.summary import Judgement
from harness.reports import text
from harness.reports.labels import verdict_of
from harness.reproduce.reproducer import Reproducer
from harness.results.document import ScenarioEntry
from harness.results.result import Status
from harness.results.results_file import to_json
from harness.scenario.catalogue import LoadedScenario


class ScenarioItems:
    def __init__(self, reproducer: Reproducer) -> None:
        self._reproducer = reproducer
        self._results: Generator[ScenarioEntry, None, None] | None = None
        self._started: dict[str, LoadedScenario] = {}
        self._reached: dict[str, ScenarioEntry] = {}

    def close(self) -> None:
        self._stop()
        self._reproducer.close()

    def judge(
        self, entry: LoadedScenario, following: Iterable[LoadedScenario]
    ) -> tuple[Judgement, str]:
        result = self._result(entry, following)
        results = self._reproducer.document(result)
        status = results.status_of(result)
        judgement = Judgement(
            verdict=result.verdict.value,
            status=status.value,
            headline=text.headline(result, results.target.name),
            details=text.details(result),
            results=to_json(results, indent=None),
            counts=status != Status.SKIP,
        )
        if status == Status.SKIP:
            return judgement, f"{verdict_of(result)}: {result.reason}"
        return judgement, text.failure_message(results, result, entry)

    def _stop(self) -> None:
        if self._results:
            self._results.close()
        self._results, self._started, self._reached = None, {}, {}

    def _result(self, entry: LoadedScenario, following: Iterable[LoadedScenario]) -> ScenarioEntry:
        name = entry.scenario.id
        if self._results is None or self._started.get(name) is not entry:
            self._stop()
            for one in (entry, *following):  # of two that share an id, the second waits its turn
                self._started.setdefault(one.scenario.id, one)
            self._results = self._reproducer.judge_all(list(self._started.values()))
        try:
            while name not in self._reached:
                result = next(self._results)
                self._reached[result.id] = result
        except BaseException:
            self._stop()
            raise
        del self._started[name]
        return self._reached.pop(name)
