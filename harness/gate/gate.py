"""Runs the production cases, and puts their verdicts into a results file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from harness.core.errors import HostError, Unsupported
from harness.gate import scope
from harness.gate.fix_search import FixSearch, fix_entry
from harness.gate.options import GateOptions
from harness.gate.remedies import Remedy
from harness.gate.verdict import Evidence, decide, findings
from harness.host.progress import Progress
from harness.jobs.clamps import wanted_demand
from harness.jobs.profile_runner import Attempt, OwnCommand, ProfileRunner, Subject
from harness.results.document import (
    COMMAND_ID,
    FixEntry,
    GateEntry,
    ResultsFile,
    RunEntry,
    ScenarioEntry,
)
from harness.results.result import Verdict
from harness.results.results_file import results_document
from harness.results.verdict import Decision
from harness.runner.runner import Runner, Unprobeable
from harness.runner.runners import Runners
from harness.scenario.cases import PRODUCTION, needs_of
from harness.scenario.catalogue import LoadedScenario

_LIBRARIES = frozenset({"torch", "mpi", "openmpi", "mpi4py"})


class _Judged(NamedTuple):
    subject: Subject
    decision: Decision
    runs: Sequence[RunEntry] = ()
    search: FixSearch | None = None


class Gate:
    def __init__(
        self,
        runners: Runners,
        known: Sequence[LoadedScenario],
        selection: Sequence[LoadedScenario],
        options: GateOptions,
        progress: Progress,
    ) -> None:
        """Recognises the symptoms of `known`. `selection` is what all shards and workers gate."""
        self._runners = runners
        self._known = [entry.scenario for entry in known]
        self._selection = [entry for entry in selection if entry.scenario.production]
        self._baseline = options.baseline
        self._profile = options.profile
        self._policy = options.policy
        self._demand = wanted_demand(options.profile, options.demand)
        self._progress = progress
        self._runtime: str | None = None

    def judge(
        self,
        subjects: Sequence[Subject],
        left_out: Sequence[str] = (),
        so_far: Callable[[ResultsFile], None] = lambda _: None,
    ) -> ResultsFile:
        """Raises HostError if the target cannot be built. `left_out` are ids, for the summary.

        `so_far` is given the results at the start, and after each subject.
        """
        so_far(self._document([], left_out))
        try:
            runner = self._profile_runner
        except Unsupported as error:
            decision = decide(Evidence("", unsupported=str(error)), self._policy)
            return self._document([_Judged(one, decision) for one in subjects], left_out)
        except Unprobeable as probe:
            judged = [_Judged(one, probe.decision, [probe.run]) for one in subjects]
            return self._document(judged, left_out)
        judged, remedy = [], Remedy()
        for subject in subjects:
            judged.append(one := self._judge(subject, remedy))
            remedy = one.search.proved[-1] if one.search and one.search.proved else remedy
            so_far(self._document(judged, left_out, runner))
        self._unite_fixes(judged, remedy)
        return self._document(judged, left_out, runner)

    @cached_property
    def _profile_runner(self) -> ProfileRunner:
        """On the first runtime that can impose all of the profile, or else the first that works."""
        working: dict[Runner, ProfileRunner] = {}

        def check(runner: Runner) -> None:
            self._runtime = runner.runtime.name
            runner.prepare()
            working[runner] = ProfileRunner(runner, self._known)
            fit = working[runner].fit
            if runner.facts.python and fit(self._profile, self._demand, with_gpus=False).unimposed:
                raise Unsupported("it cannot impose all of the profile", "")

        try:
            chosen = working[self._runners.first(check)]
        except Unsupported:
            if not working:
                raise
            chosen = next(iter(working.values()))
        self._runtime = chosen.runner.runtime.name
        return chosen

    def _judge(self, subject: Subject, known: Remedy) -> _Judged:
        """A failure is followed by its control and, unless it is waived, by a search for a fix."""
        runner, seen, search = self._profile_runner, self._production(subject), None
        verdict = decide(seen, self._policy).verdict
        may_be_broken = verdict == Verdict.WAIVED and isinstance(subject, LoadedScenario)
        if (failure := seen.production) and (verdict == Verdict.FAILED or may_be_broken):
            try:
                search = FixSearch(runner, subject, failure, self._demand, self._progress)
                if verdict == Verdict.FAILED:
                    search.search(known, noise_is_red=self._policy.forbids_noise(seen.id))
                cure, control = next(iter(search.proved), None), search.control.outcome
                seen = replace(seen, control=control, cure=cure, repeat_passed=search.repeat_passed)
            except HostError as error:
                seen = replace(seen, error=str(error))
        decision = decide(seen, self._policy)
        if search and decision.verdict == Verdict.INCONCLUSIVE:
            search.proved.clear()  # it cured the gate's own doing, and is no fix for the job
        return _Judged(subject, decision, [failure.run] if failure else [], search)

    def _production(self, subject: Subject) -> Evidence:
        name = _id_of(subject)
        if lacking := self._lacking(subject):
            return Evidence(name, lacking=lacking)
        self._progress(f"{name}: {PRODUCTION}")
        try:
            attempt = self._attempt(subject)
            owner = self._owner_of(attempt, subject)
        except HostError as error:
            return Evidence(name, error=str(error))
        return Evidence(name, owner=owner) if owner else Evidence(name, attempt)

    def _attempt(self, subject: Subject) -> Attempt:
        return self._profile_runner.attempt(subject, PRODUCTION, self._profile, self._demand)

    def _owner_of(self, attempt: Attempt, subject: Subject) -> str | None:
        """Another scenario whose production case is this very run, and whose symptom it shows."""
        shown = {scenario.id for scenario in attempt.diagnosis.shown}
        if isinstance(subject, OwnCommand) or subject.scenario.id in shown:
            return None
        for other in (one for one in self._selection if one.scenario.id in shown):
            if not self._lacking(other) and self._attempt(other).record.spec == attempt.record.spec:
                return other.scenario.id
        return None

    def _lacking(self, subject: Subject) -> list[str]:
        return self._profile_runner.runner.facts.lacking(_needs_of(subject))

    def _unite_fixes(self, judged: Sequence[_Judged], last: Remedy) -> None:
        """Each remedy was built on the one before, so the last may well cure them all."""
        if not last or fix_entry(last, self._profile, ()).inexpressible:
            return
        with suppress(HostError):
            for search in filter(None, (one.search for one in judged)):
                if search.proved and last not in search.proved and search.cures(last):
                    search.proved[-1] = last

    def _document(
        self,
        judged: Sequence[_Judged],
        left_out: Sequence[str],
        runner: ProfileRunner | None = None,
    ) -> ResultsFile:
        subjects = (one.subject for one in judged)
        command = next((one.line for one in subjects if isinstance(one, OwnCommand)), None)
        has_command = command is not None
        facts, fitted = runner.runner.facts if runner else None, None
        if runner and facts and facts.python:
            fitted = runner.fit(self._profile, self._demand, with_gpus=has_command)
        verdicts = [j.decision.verdict for j in judged if _LIBRARIES & {*_needs_of(j.subject)}]
        entries = [self._entry(one) for one in judged]
        gate = GateEntry(
            profile=scope.profile_entry(self._profile),
            demand=scope.demand_entry(self._demand, self._profile),
            baseline=str(self._baseline) if self._baseline else None,
            command=command,
            findings=tuple(findings(verdicts, self._profile, fitted, facts, self._policy)),
            fixes=tuple(self._fixes(judged)),
            clamps=fitted.clamps if fitted else (),
            not_tested=tuple(scope.not_tested(entries, left_out, fitted, has_command)),
        )
        return replace(results_document(self._runners.target, facts, entries), gate=gate)

    def _entry(self, judged: _Judged) -> ScenarioEntry:
        subject, decision, runs, search = judged
        return ScenarioEntry(
            id=_id_of(subject),
            title="Your own command" if isinstance(subject, OwnCommand) else subject.scenario.title,
            runtime=self._runtime,
            verdict=decision.verdict,
            reason=decision.reason,
            runs=(*runs, *(search.runs if search else ())),
        )

    def _fixes(self, judged: Sequence[_Judged]) -> Iterator[FixEntry]:
        proofs = [
            (r, _id_of(one.subject)) for one in judged if one.search for r in one.search.proved
        ]
        for remedy in {remedy.name: remedy for remedy, _ in proofs}.values():
            yield fix_entry(remedy, self._profile, [name for r, name in proofs if r == remedy])


def _id_of(subject: Subject) -> str:
    return subject.scenario.id if isinstance(subject, LoadedScenario) else COMMAND_ID


def _needs_of(subject: Subject) -> list[str]:
    return needs_of(subject.scenario, PRODUCTION) if isinstance(subject, LoadedScenario) else []
