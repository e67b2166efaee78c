"""Judges scenarios on one target. pytest and the command are both thin fronts on this."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from harness.core.errors import HostError, InputError, Unsupported
from harness.core.facts import Facts
from harness.host.progress import Progress
from harness.reproduce import gpu_runs
from harness.reproduce.scenario_cases import ScenarioCases
from harness.results.document import ResultsFile, ScenarioEntry
from harness.results.result import Verdict
from harness.results.results_file import results_document
from harness.results.verdict import Decision
from harness.runner.runner import Runner, Unprobeable
from harness.runner.runners import Runners
from harness.runner.store import Store
from harness.scenario.cases import CONTROL, FAULT, gpus_of
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.conditions import describe
from harness.scenario.devices import Placement, check_device


class Reproducer:
    def __init__(
        self,
        target: str,
        runtime: str,
        entries: Sequence[LoadedScenario],
        store: Store,
        progress: Progress,
        *,
        device: str = "cpu",
        record: bool = False,
    ) -> None:
        """Raises InputError for a bad choice. Nothing is built or started until `judge`."""
        self._device = check_device(device)
        self._record = record
        for entry in entries:
            if record and gpus_of(entry.scenario):
                gpu_runs.check_recordable(entry)
        self._runners = Runners(target, runtime, entries, store, progress)
        self.target = self._runners.target
        self._facts: Facts | None = None

    def close(self) -> None:
        self._runners.close()

    def document(self, *results: ScenarioEntry) -> ResultsFile:
        """A results file of these, with what is known of the target by now."""
        return results_document(self.target, self._facts, results)

    def judge(self, entry: LoadedScenario) -> ScenarioEntry:
        [result] = self.judge_all([entry])
        return result

    def judge_all(
        self, entries: Sequence[LoadedScenario], repeat: int = 1
    ) -> Generator[ScenarioEntry, None, None]:
        """Each result once it is reached, in any order. Close it to stop what is under way.

        Raises HostError if the target cannot be built, which no scenario would survive.
        """
        # Building takes a while and tells of it, so it stays in the thread that a signal reaches.
        ready: list[tuple[LoadedScenario, Runner]] = []
        for entry in entries:
            try:
                runner = self._runner_for(Placement(entry.scenario, self._device))
            except Unsupported as error:
                yield self._result(entry, Decision(Verdict.UNSUPPORTED, str(error)))
            else:
                runner.prepare()
                ready.append((entry, runner))
        # Enough to keep the host busy. With more, each result would only come later.
        at_once = max((min(r.room.jobs, int(r.room.cpus) + 1) for _, r in ready), default=1)
        pool = ThreadPoolExecutor(at_once)
        try:
            futures = [
                pool.submit(self._judge, entry, runner, repeat, _has_spare_room(runner, len(ready)))
                for entry, runner in ready
            ]
            for future in as_completed(futures):
                yield future.result()
        finally:
            self._runners.cancel.set()
            pool.shutdown(cancel_futures=True)
            self._runners.cancel.clear()

    def _judge(
        self, entry: LoadedScenario, runner: Runner, repeat: int, ahead: bool
    ) -> ScenarioEntry:
        cases = ScenarioCases(entry, Placement(entry.scenario, self._device), runner, repeat)
        try:
            decision = cases.judge(ahead=ahead)
            self._facts = runner.facts
        except Unprobeable as failure:
            decision = failure.decision
            cases.runs.append(failure.run)
        except (HostError, InputError) as error:
            decision = Decision(Verdict.INCONCLUSIVE, str(error))
        result = self._result(entry, decision, cases)
        # At once, so that an invocation which is cut short keeps what it has shown.
        if self._record and gpu_runs.ran_on_gpu(result):
            gpu_runs.record(entry, result, runner.runtime.describe_gpus(), runner.facts.versions)
        return result

    def _result(
        self, entry: LoadedScenario, decision: Decision, cases: ScenarioCases | None = None
    ) -> ScenarioEntry:
        workarounds = self._facts.workarounds(entry.scenario.unmask) if self._facts else ()
        return ScenarioEntry(
            id=entry.scenario.id,
            title=entry.scenario.title,
            stand_in=entry.scenario.stand_in or "",
            needs=tuple(entry.scenario.needs),
            device=Placement(entry.scenario, self._device).device,
            gpus=gpus_of(entry.scenario),
            verdict=decision.verdict,
            reason=decision.reason,
            fixes={name: describe(fix) or name for name, fix in entry.scenario.fixes.items()},
            workarounds=tuple(workarounds),
            runtime=cases.runner.runtime.name if cases else None,
            runs=tuple(cases.runs if cases else ()),
            not_run=tuple(cases.not_run if cases else ()),
        )

    def _runner_for(self, placement: Placement) -> Runner:
        """The first runtime that can run the control and the fault. All cases then share it."""

        def check(runner: Runner) -> None:
            for case in (CONTROL, FAULT):
                runner.check(placement.conditions(case))

        return self._runners.first(check)


def _has_spare_room(runner: Runner, scenarios: int) -> bool:
    """A cluster's room is somebody else's too."""
    return (
        not runner.runtime.is_cluster and runner.room.jobs > 1 and 2 * scenarios <= runner.room.cpus
    )
