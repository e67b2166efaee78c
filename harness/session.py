"""Judges scenarios on one target. pytest and the command are both thin fronts on this."""

from collections.abc import Generator, Sequence

from harness import gpu_runs
from harness.bench import Bench, Unprobeable
from harness.benches import Benches
from harness.catalogue import Entry
from harness.errors import HostError, InputError, Unsupported
from harness.model.cases import CONTROL, FAULT, UNMASKED, Case, gpus_of, remedies
from harness.model.conditions import describe
from harness.model.devices import Placement, check_device
from harness.model.facts import Facts
from harness.model.outcome import Outcome, assess, reproducing_outcome
from harness.model.record import Record
from harness.model.result import Result
from harness.model.verdict import Decision, NotRun, Run, Verdict, decide
from harness.progress import Progress
from harness.store import Store


class Session:
    def __init__(
        self,
        target: str,
        runtime: str,
        entries: Sequence[Entry],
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
        self._benches = Benches(target, runtime, entries, store, progress)
        self.target = self._benches.target
        self.facts: Facts | None = None

    def close(self) -> None:
        self._benches.close()

    def judge_all(self, entries: Sequence[Entry], repeat: int = 1) -> Generator[Result, None, None]:
        """Each result once it is reached, in any order. Close it to stop what is under way."""
        for entry in entries:
            yield self.judge(entry, repeat)

    def judge(self, entry: Entry, repeat: int = 1) -> Result:
        """Raises HostError if the target cannot be built, which no other scenario would survive."""
        placement = Placement(entry.scenario, self._device)
        try:
            bench = self._bench_for(placement)
        except Unsupported as error:
            return self._result(entry, decide([], not_run=[NotRun(FAULT, str(error))]))
        bench.prepare()
        trial = _Trial(entry, placement, bench, repeat)
        try:
            decision = trial.conduct()
            self.facts = bench.facts
        except Unprobeable as failure:
            decision = failure.decision
            trial.runs.append(failure.run)
        except (HostError, InputError) as error:
            decision = Decision(Verdict.INCONCLUSIVE, str(error))
        result = self._result(entry, decision, bench.runtime.name, trial.runs, trial.not_run)
        # At once, so that an invocation which is cut short keeps what it has shown.
        if self._record and gpu_runs.ran_on_gpu(result):
            gpu_runs.record(entry, result, bench.runtime.describe_gpus(), bench.facts.versions)
        return result

    def _result(
        self,
        entry: Entry,
        decision: Decision,
        runtime: str | None = None,
        runs: Sequence[Run] = (),
        not_run: Sequence[NotRun] = (),
    ) -> Result:
        return Result(
            id=entry.scenario.id,
            title=entry.scenario.title,
            target=self.target.name,
            runtime=runtime,
            device=Placement(entry.scenario, self._device).device,
            gpus=gpus_of(entry.scenario),
            verdict=decision.verdict,
            reason=decision.reason,
            fixes={name: describe(fix) or name for name, fix in entry.scenario.fixes.items()},
            workarounds=tuple(self.facts.workarounds(entry.scenario.unmask)) if self.facts else (),
            runs=tuple(runs),
            not_run=tuple(not_run),
        )

    def _bench_for(self, placement: Placement) -> Bench:
        """The first runtime that can run the control and the fault. All cases then share it."""

        def check(bench: Bench) -> None:
            for case in (CONTROL, FAULT):
                bench.check(placement.conditions(case))

        return self._benches.first(check)


class _Trial:
    """The cases of one scenario, each run only if the ones before it call for that."""

    def __init__(self, entry: Entry, placement: Placement, bench: Bench, repeat: int) -> None:
        self.runs: list[Run] = []
        self.not_run: list[NotRun] = []
        self._entry = entry
        self._scenario = entry.scenario
        self._placement = placement
        self._bench = bench
        self._repeat = repeat
        self._control: Record | None = None

    def conduct(self) -> Decision:
        facts = self._bench.facts
        lacking = facts.lacking(self._placement.needs)
        workarounds = facts.workarounds(self._scenario.unmask)
        symptom = reproducing_outcome(self._scenario.symptom)
        if not lacking and self._run(CONTROL) == {Outcome.CLEAN}:
            fault = self._run(FAULT)
            if fault == {symptom}:
                for case in remedies(self._scenario):
                    self._run(case)
            elif fault == {Outcome.CLEAN} and workarounds:
                self._run(UNMASKED)
        return decide(
            self.runs,
            symptom=symptom,
            lacking=lacking,
            not_run=self.not_run,
            workarounds=workarounds,
        )

    def _run(self, case: Case) -> set[Outcome]:
        conditions = self._placement.conditions(case)
        peak = self._control.peak_memory if self._control else None
        for index in range(self._repeat):
            try:
                record = self._bench.run(self._entry, conditions, peak, index)
            except Unsupported as error:
                self.not_run.append(NotRun(case, str(error)))
                return set()
            finding = assess(record, self._scenario.symptom, self._control)
            self.runs.append(self._bench.summarise(case, record, finding))
        if case == CONTROL:
            self._control = record
        return {run.outcome for run in self.runs if run.case == case}
