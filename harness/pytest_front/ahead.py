"""pytest asks for one verdict at a time. The scenarios that come next run meanwhile."""

from collections.abc import Generator, Sequence

from harness.reproduce.reproducer import Reproducer
from harness.results.document import ScenarioEntry
from harness.scenario.catalogue import LoadedScenario


class RunAhead:
    def __init__(self, reproducer: Reproducer) -> None:
        self._reproducer = reproducer
        self._results: Generator[ScenarioEntry, None, None] | None = None
        self._started: dict[str, LoadedScenario] = {}
        self._reached: dict[str, ScenarioEntry] = {}

    def close(self) -> None:
        if self._results:
            self._results.close()
        self._results, self._started, self._reached = None, {}, {}

    def judge(self, entry: LoadedScenario, following: Sequence[LoadedScenario]) -> ScenarioEntry:
        name = entry.scenario.id
        if self._results is None or self._started.get(name) is not entry:
            self.close()
            for one in (entry, *following):  # of two that share an id, the second waits its turn
                self._started.setdefault(one.scenario.id, one)
            self._results = self._reproducer.judge_all(list(self._started.values()))
        try:
            while name not in self._reached:
                result = next(self._results)
                self._reached[result.id] = result
        except BaseException:
            self.close()
            raise
        del self._started[name]
        return self._reached.pop(name)
