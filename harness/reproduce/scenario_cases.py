"""The cases of one scenario, each run only if the ones before it call for that."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from harness.core.errors import Unsupported
from harness.core.record import Record
from harness.diagnosis.outcome import Outcome, assess, assess_abort, reproducing_outcome
from harness.host.progress import during
from harness.results.document import NotRunEntry, RunEntry
from harness.results.verdict import Decision, decide
from harness.runner.runner import Runner
from harness.scenario.cases import CONTROL, FAULT, UNMASKED, Case, abort_of, remedies
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.conditions import is_relative
from harness.scenario.devices import Placement


class ScenarioCases:
    def __init__(
        self, entry: LoadedScenario, placement: Placement, runner: Runner, repeat: int
    ) -> None:
        self.runs: list[RunEntry] = []
        self.not_run: list[NotRunEntry] = []
        self._entry = entry
        self._scenario = entry.scenario
        self._placement = placement
        self.runner = runner
        self._repeat = repeat
        self._control: Record | None = None
        self._ahead: dict[Case, Future[Record]] = {}

    def judge(self, *, ahead: bool = False) -> Decision:
        """`ahead` is for a host with nothing else to do: the cases then start before they are due.

        One that turns out not to be called for is ended, and counts for nothing.
        """
        if not ahead or self.runner.facts.lacking(self._placement.needs):
            return self._judge()
        cancel, pool = self.runner.own_cancel(), ThreadPoolExecutor(self.runner.room.jobs)
        try:
            for case in (*[CONTROL] * self._scenario.has_control, FAULT, *remedies(self._scenario)):
                if not is_relative(conditions := self._placement.conditions(case)):
                    run = partial(self.runner.run, self._entry, conditions, None, 0, cancel)
                    self._ahead[case] = pool.submit(run)
            return self._judge()
        finally:
            cancel.set()
            pool.shutdown(cancel_futures=True)

    def _judge(self) -> Decision:
        facts = self.runner.facts
        lacking = facts.lacking(self._placement.needs)
        workarounds = facts.workarounds(self._scenario.unmask)
        symptom = reproducing_outcome(self._scenario.symptom)
        has_control = self._scenario.has_control
        if not lacking and (not has_control or self._run(CONTROL) == {Outcome.CLEAN}):
            fault = self._run(FAULT)
            if fault == {symptom}:
                self._run(*remedies(self._scenario))
            elif fault == {Outcome.CLEAN} and workarounds:
                self._run(UNMASKED)
        return decide(
            self.runs,
            symptom=symptom,
            lacking=lacking,
            not_run=self.not_run,
            workarounds=workarounds,
            has_control=has_control,
        )

    def _run(self, *cases: Case) -> set[Outcome]:
        """Runs them side by side, and returns their outcomes: none if any could not be run."""
        with ThreadPoolExecutor(self.runner.room.jobs) as pool:
            for ends in pool.map(self._repeats, cases):
                self.runs += [end for end in ends if isinstance(end, RunEntry)]
                self.not_run += [end for end in ends if isinstance(end, NotRunEntry)]
        names = set(map(str, cases))
        if any(one.case in names for one in self.not_run):
            return set()
        return {run.outcome for run in self.runs if run.case in names}

    def _repeats(self, case: Case) -> Sequence[RunEntry | NotRunEntry]:
        conditions = self._placement.conditions(case)
        peak = self._control.peak_memory if self._control else None
        symptom, abort = self._scenario.symptom, abort_of(self._scenario, case)
        runs: list[RunEntry] = []
        for index in range(self._repeat):
            try:
                with during(f"{self._scenario.id} {case}"):
                    if begun := self._ahead.pop(case, None):
                        record = begun.result()
                    else:
                        record = self.runner.run(self._entry, conditions, peak, index)
            except Unsupported as error:
                return [*runs, NotRunEntry(case=str(case), reason=str(error))]
            if abort:
                finding = assess_abort(record, symptom, abort)
            else:
                finding = assess(record, symptom, self._control)
            runs.append(self.runner.summarise(case, record, finding))
        if case == CONTROL:
            self._control = record
        return runs
