"""Runs the production cases, and puts their verdicts into a results file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.core.errors import HostError, Unsupported
from harness.diagnosis.cause import cause
from harness.gate import scope
from harness.gate.explanation import broken, explained
from harness.gate.fix_search import FixSearch, fix_entry
from harness.gate.inconclusive import doubt_in, unknown_limits
from harness.gate.options import GateOptions
from harness.gate.remedies import Remedy
from harness.host.progress import Progress
from harness.jobs.clamps import Fitted, wanted_demand
from harness.jobs.profile_runner import Attempt, OwnCommand, ProfileRunner, Subject
from harness.results.document import (
    COMMAND_ID,
    NOTHING_JUDGED,
    FindingEntry,
    FixEntry,
    GateEntry,
    ResultsFile,
    ScenarioEntry,
)
from harness.results.results_file import results_document
from harness.results.runs import RunEntry
from harness.results.verdict import Decision, Verdict
from harness.runner.runner import Runner, Unprobeable
from harness.runner.runners import Runners
from harness.scenario.cases import PRODUCTION, needs_of
from harness.scenario.catalogue import LoadedScenario

_JUDGED = (Verdict.PASSED, Verdict.NOISY, Verdict.FAILED, Verdict.WAIVED, Verdict.BROKEN)


@dataclass
class _Judged:
    subject: Subject
    decision: Decision
    runs: list[RunEntry] = field(default_factory=list)
    search: FixSearch | None = None

    @property
    def id(self) -> str:
        return _id_of(self.subject)


class Gate:
    def __init__(
        self,
        runners: Runners,
        known: Sequence[LoadedScenario],
        options: GateOptions,
        progress: Progress,
    ) -> None:
        """`known` are the scenarios whose symptoms are recognised."""
        self._runners = runners
        self._known = [entry.scenario for entry in known]
        self._options = options
        self._profile = options.profile
        self._demand = wanted_demand(options.profile, options.demand)
        self._progress = progress
        self._runtime: str | None = None

    def close(self) -> None:
        self._runners.close()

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
            stage = self._stage
        except Unsupported as error:
            decision = Decision(Verdict.UNSUPPORTED, str(error))
            return self._document([_Judged(subject, decision) for subject in subjects], left_out)
        except Unprobeable as failure:
            judged = [_Judged(subject, failure.decision, [failure.run]) for subject in subjects]
            return self._document(judged, left_out)
        judged, remedy = [], Remedy()
        for subject in subjects:
            judged.append(one := self._judge(subject, subjects, remedy))
            remedy = one.search.proved[-1] if one.search and one.search.proved else remedy
            so_far(self._document(judged, left_out, stage))
        self._unite_fixes(judged, remedy)
        return self._document(judged, left_out, stage)

    @cached_property
    def _stage(self) -> ProfileRunner:
        """On the first runtime that can impose all of the profile, or else the first that works."""
        stages: dict[Runner, ProfileRunner] = {}

        def check(runner: Runner) -> None:
            self._runtime = runner.runtime.name
            runner.prepare()
            stages[runner] = ProfileRunner(runner, self._known)
            if runner.facts.python and self._fit(stages[runner], with_gpus=False).unimposed:
                raise Unsupported("it cannot impose all of the profile", "")

        try:
            stage = stages[self._runners.first(check)]
        except Unsupported:
            if not stages:
                raise
            stage = next(iter(stages.values()))
        self._runtime = stage.runner.runtime.name
        return stage

    def _fit(self, stage: ProfileRunner, *, with_gpus: bool) -> Fitted:
        return stage.fit(self._profile, self._demand, with_gpus=with_gpus)

    def _judge(self, subject: Subject, others: Sequence[Subject], known_remedy: Remedy) -> _Judged:
        if lacking := self._lacking(subject):
            reason = f"the target lacks {', '.join(lacking)}"
            return _Judged(subject, Decision(Verdict.NOT_APPLICABLE, reason))
        self._progress(f"{_id_of(subject)}: {PRODUCTION}")
        try:
            attempt = self._stage.attempt(subject, PRODUCTION, self._profile, self._demand)
            owner = self._owner_of(attempt, subject, others)
        except HostError as error:
            return _Judged(subject, Decision(Verdict.INCONCLUSIVE, str(error)))
        if owner:
            reason = f"it shares its run with {owner}, whose symptom ended that"
            return _Judged(subject, Decision(Verdict.BLOCKED, reason))
        reason = cause(attempt.record, attempt.diagnosis)
        decision = self._options.policy.decide(_id_of(subject), attempt.diagnosis, reason)
        judged = _Judged(subject, decision, [attempt.run])
        try:
            if decision.verdict == Verdict.FAILED:
                self._explain(judged, attempt, known_remedy)
            # A waiver is for a failure under the profile, not for a library that is broken.
            is_waived = decision.verdict == Verdict.WAIVED and isinstance(subject, LoadedScenario)
            if is_waived and self._inquire(judged, attempt).shows_a_broken_target:
                judged.decision = broken(reason)
        except HostError as error:  # the verdict stands, whatever befalls its explanation
            judged.decision = decision._replace(reason=f"{decision.reason}; then {error}")
        return judged

    def _owner_of(
        self, attempt: Attempt, subject: Subject, others: Sequence[Subject]
    ) -> str | None:
        """Another scenario whose production case is this very run, and whose symptom it shows."""
        shown = {scenario.id for scenario in attempt.diagnosis.shown}
        if isinstance(subject, OwnCommand) or subject.scenario.id in shown:
            return None
        for other in others:
            if (
                isinstance(other, LoadedScenario)
                and other.scenario.id in shown
                and not self._lacking(other)
            ):
                theirs = self._stage.attempt(other, PRODUCTION, self._profile, self._demand)
                if theirs.record.spec == attempt.record.spec:
                    return other.scenario.id
        return None

    def _lacking(self, subject: Subject) -> list[str]:
        needs = (
            needs_of(subject.scenario, PRODUCTION) if isinstance(subject, LoadedScenario) else []
        )
        return self._stage.runner.facts.lacking(needs)

    def _inquire(self, judged: _Judged, failure: Attempt) -> FixSearch:
        judged.search = FixSearch(
            self._stage, judged.subject, failure, self._demand, self._progress
        )
        return judged.search

    def _explain(self, judged: _Judged, failure: Attempt, known_remedy: Remedy) -> None:
        reason = judged.decision.reason
        if doubt := doubt_in(failure.diagnosis, self._profile, failure.fitted):
            judged.decision = Decision(Verdict.INCONCLUSIVE, f"{doubt} {reason}")
            return
        search = self._inquire(judged, failure)
        search.search(known_remedy, noise_is_red=self._options.policy.forbids_noise(judged.id))
        judged.decision = explained(search, reason)
        if judged.decision.verdict == Verdict.INCONCLUSIVE:
            search.proved.clear()

    def _unite_fixes(self, judged: Sequence[_Judged], last: Remedy) -> None:
        """Each remedy was built on the one before, so the last may well cure them all."""
        if not last or fix_entry(last, self._profile, ()).inexpressible:
            return
        with suppress(HostError):
            for search in filter(None, (one.search for one in judged)):
                if search.proved and last not in search.proved and search.cures(last):
                    search.proved[-1] = last

    def _document(
        self, judged: Sequence[_Judged], left_out: Sequence[str], stage: ProfileRunner | None = None
    ) -> ResultsFile:
        subjects = (one.subject for one in judged)
        command = next((one.line for one in subjects if isinstance(one, OwnCommand)), None)
        has_command = command is not None
        facts = stage.runner.facts if stage else None
        fitted = (
            self._fit(stage, with_gpus=has_command) if stage and facts and facts.python else None
        )
        findings = [*self._findings(judged, fitted)]
        if facts:
            findings += self._options.policy.lost_libraries({*facts.versions, *facts.features})
        results = [self._result(one) for one in judged]
        gate = GateEntry(
            profile=scope.profile_entry(self._profile),
            demand=scope.demand_entry(self._demand, self._profile),
            baseline=str(self._options.baseline) if self._options.baseline else None,
            command=command,
            findings=tuple(findings),
            fixes=tuple(self._fixes(judged)),
            clamps=fitted.clamps if fitted else (),
            not_tested=tuple(scope.not_tested(results, left_out, fitted, has_command)),
        )
        document = results_document(self._runners.target, facts, results)
        return replace(document, gate=gate)

    def _result(self, judged: _Judged) -> ScenarioEntry:
        subject = judged.subject
        return ScenarioEntry(
            id=judged.id,
            title=subject.scenario.title
            if isinstance(subject, LoadedScenario)
            else "Your own command",
            runtime=self._runtime,
            verdict=judged.decision.verdict,
            reason=judged.decision.reason,
            runs=(*judged.runs, *(judged.search.runs if judged.search else ())),
        )

    def _findings(self, judged: Sequence[_Judged], fitted: Fitted | None) -> Iterator[FindingEntry]:
        if not any(_counts(one) for one in judged):
            reason = "no torch or MPI run was judged, which is not a success"
            yield FindingEntry(NOTHING_JUDGED, Verdict.INCONCLUSIVE, reason)
        if unknown := unknown_limits(self._profile):
            reason = f"the file does not give {', '.join(unknown)}; gate a copy of it that does"
            yield self._options.policy.finding("unknown-limit", Verdict.INCONCLUSIVE, reason)
        if fitted and fitted.unimposed:
            reason = f"the runs were made without the profile's {'; '.join(fitted.unimposed)}"
            yield self._options.policy.finding("not-imposed", Verdict.INCONCLUSIVE, reason)

    def _fixes(self, judged: Sequence[_Judged]) -> Iterator[FixEntry]:
        proofs = [(r, one.id) for one in judged if one.search for r in one.search.proved]
        for remedy in {remedy.name: remedy for remedy, _ in proofs}.values():
            yield fix_entry(remedy, self._profile, [name for r, name in proofs if r == remedy])


def _id_of(subject: Subject) -> str:
    return subject.scenario.id if isinstance(subject, LoadedScenario) else COMMAND_ID


def _counts(judged: _Judged) -> bool:
    if not isinstance(judged.subject, LoadedScenario) or judged.decision.verdict not in _JUDGED:
        return False
    needs = needs_of(judged.subject.scenario, PRODUCTION)
    return not {"torch", "mpi", "openmpi", "mpi4py"}.isdisjoint(needs)
