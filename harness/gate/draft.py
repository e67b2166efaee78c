"""A gate's results while they come in, and the results file that they make so far."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.checks.inspection import Inspection
from harness.checks.observation import CHECKS, Observation, State, check_of
from harness.diagnosis.faults import Incident
from harness.gate import findings, scope
from harness.gate.alterations import alterations
from harness.gate.fix_search import FixSearch, fix_entry
from harness.gate.options import GateOptions
from harness.gate.verdict import JUDGED
from harness.jobs import own_command
from harness.jobs.demand import Demand
from harness.jobs.own_command import OwnCommand
from harness.jobs.profile_runner import Attempt, ProfileRunner, Subject
from harness.results.document import (
    COMMAND_ID,
    FindingEntry,
    FixEntry,
    GateEntry,
    ResultsFile,
    RunEntry,
    ScenarioEntry,
)
from harness.results.result import Verdict
from harness.results.results_file import results_document
from harness.results.verdict import Decision
from harness.results.writer import GROWTH
from harness.scenario.cases import PRODUCTION, needs_of
from harness.scenario.catalogue import LoadedScenario
from harness.targets.protocol import Target

_LIBRARIES = frozenset({"torch", "mpi", "openmpi", "mpi4py"})


class Judged(NamedTuple):
    subject: Subject
    decision: Decision
    runs: Sequence[RunEntry] = ()
    search: FixSearch | None = None
    production: Attempt | None = None


class Draft:
    def __init__(
        self, target: Target, options: GateOptions, demand: Demand, left_out: Sequence[str]
    ) -> None:
        self.judged: list[Judged] = []
        self.seen: list[Observation] = []
        self.runtime: str | None = None
        # Once a container of the target has started.
        self.started: tuple[ProfileRunner, Inspection] | None = None
        self._target = target
        self._options = options
        self._demand = demand
        self._left_out = left_out
        self._has_checks = self._has_checked = False
        self._unstarted: list[FindingEntry] = []
        self._so_far: ResultsFile | None = None
        self._summed_up = 0

    def add_checks(self, seen: Sequence[Observation], chosen: Collection[str]) -> None:
        self.seen += seen
        self._has_checks = bool(chosen)
        idle = (State.ABSENT, State.UNTESTED)
        tried = {check_of(one.id) for one in self.seen if one.state not in idle}
        self._has_checked = not tried.isdisjoint(chosen)
        if len(chosen) < len(CHECKS):  # a whole gate need not list all that an image does not have
            untried = (name for name in chosen if name not in tried)
            self.seen += (
                Observation(one, State.UNTESTED, f"{one}: nothing to try") for one in untried
            )

    def unstarted(
        self, subjects: Sequence[Subject], decision: Decision, runs: tuple[RunEntry, ...]
    ) -> ResultsFile:
        """The results for a target on which nothing can run."""
        self.judged = [Judged(one, decision, runs) for one in subjects]
        self._unstarted = [] if subjects else [FindingEntry("entrypoint", *decision, runs=runs)]
        return self.results()

    def so_far(self) -> ResultsFile:
        """After each verdict. Summing up takes a look at all, so a routine one is only added."""
        last, before = self.judged[-1], self._so_far
        is_routine = not (last.search or isinstance(last.subject, OwnCommand))
        if before and is_routine and len(self.judged) < self._summed_up * GROWTH:
            self._so_far = replace(before, scenarios=(*before.scenarios, self._entry(last)))
        else:
            self._so_far, self._summed_up = self.results(), len(self.judged)
        return self._so_far

    def results(self) -> ResultsFile:
        runner, inspection = self.started or (None, None)
        options, profile, baseline = (
            self._options,
            self._options.profile,
            self._options.policy.baseline,
        )
        subjects = (one.subject for one in self.judged)
        command = next((one for one in subjects if isinstance(one, OwnCommand)), None)
        has_command, fitted = command is not None, None
        if runner and runner.facts.python:
            fitted = runner.fit(profile, self._demand, with_gpus=has_command)
        entries = [*map(self._entry, self.judged)]
        results = results_document(self._target, runner.facts if runner else None, entries)
        target = inspection.described(results.target) if inspection else results.target
        graded = [
            *([] if self._is_judged(target.features) else [findings.nothing_judged()]),
            *findings.graded(
                [*findings.of_the_profile(profile, fitted), *self.seen, *self._of_a_passing_job()],
                options.policy,
            ),
            *self._unstarted,
        ]
        on_cluster = bool(runner and runner.host.is_cluster)
        untested = scope.not_tested(entries, self._left_out, fitted, command, baseline, on_cluster)
        apart = (Verdict.PASSED, Verdict.UNSUPPORTED)
        gate = GateEntry(
            profile=scope.profile_entry(profile, command),
            demand=scope.demand_entry(self._demand, profile),
            baseline=str(options.baseline) if options.baseline else None,
            command=command.shown(self._target.config, profile) if command else None,
            job=self._incident,
            job_options=command.typed if command else (),
            findings=tuple(one for one in graded if one.verdict not in apart),
            fixes=tuple(self._fixes()),
            clamps=fitted.clamps if fitted else (),
            not_tested=tuple(untested),
            exercised=tuple(one for one in graded if one.verdict == Verdict.PASSED),
            skipped=tuple(one for one in graded if one.verdict == Verdict.UNSUPPORTED),
            altered=tuple(self._alterations(runner, command)) if runner and fitted else (),
            changes=tuple(scope.changes(baseline.target, target)) if baseline else (),
            left_out=tuple(self._left_out),
            options=options.typed,
        )
        return replace(results, target=target, gate=gate)

    @property
    def _incident(self) -> Incident | None:
        attempts = filter(None, (one.production for one in self.judged))
        return next(filter(None, (one.diagnosis.incident for one in attempts)), None)

    def _of_a_passing_job(self) -> Iterator[Observation]:
        """They are the job's own faults, whatever the image."""
        own = (one.decision.verdict for one in self.judged if isinstance(one.subject, OwnCommand))
        if self._incident and next(own) in (Verdict.PASSED, Verdict.NOISY):
            for fault in self._incident.findings:
                advice = f"See `ddp-harness show {fault.scenario}`." if fault.scenario else ""
                yield Observation(f"{COMMAND_ID}-{fault.kind}", State.WARNS, fault.summary, advice)

    def _alterations(self, runner: ProfileRunner, command: OwnCommand | None) -> Iterator[str]:
        yield from runner.runner.alterations()
        yield from alterations(runner.startup)
        if command:
            job = runner.job_of(command, self._options.profile)
            yield from own_command.alterations(command, job)
        yield from self._incident.notes if self._incident else ()

    def _is_judged(self, features: Sequence[str]) -> bool:
        decided = [one.subject for one in self.judged if one.decision.verdict in JUDGED]
        own = [isinstance(one.subject, OwnCommand) for one in self.judged]
        is_all_that_was_asked = own == [True] and self._left_out and not self._has_checks
        if is_all_that_was_asked or (self._incident and self._incident.watched):
            return True
        used = [need for subject in decided for need in needs_in_a_gate(subject)]
        return not _LIBRARIES.isdisjoint([*used, *(features if self._has_checked else ())])

    def _entry(self, judged: Judged) -> ScenarioEntry:
        subject, decision, runs, search, production = judged
        return ScenarioEntry(
            id=id_of(subject),
            title="Your own command" if isinstance(subject, OwnCommand) else subject.scenario.title,
            runtime=self.runtime,
            verdict=decision.verdict,
            reason=decision.reason,
            runs=(*runs, *(search.runs if search else ())),
            exercises=_exercised_by(subject, production.diagnosis.incident if production else None),
        )

    def _fixes(self) -> Iterator[FixEntry]:
        proofs = [
            (r, id_of(one.subject)) for one in self.judged if one.search for r in one.search.proved
        ]
        for remedy in {remedy.name: remedy for remedy, _ in proofs}.values():
            cured = [name for one, name in proofs if one == remedy]
            yield fix_entry(remedy, self._options.profile, cured)


def id_of(subject: Subject) -> str:
    return subject.scenario.id if isinstance(subject, LoadedScenario) else COMMAND_ID


def needs_in_a_gate(subject: Subject) -> list[str]:
    return needs_of(subject.scenario, PRODUCTION) if isinstance(subject, LoadedScenario) else []


def _exercised_by(subject: Subject, incident: Incident | None) -> str:
    if isinstance(subject, OwnCommand):
        watched = f" ({incident.watched})" if incident and incident.watched else ""
        return f"your own {'job' if subject.is_the_job else 'command'}{watched}"
    scenario = subject.scenario
    return (scenario.production and scenario.production.exercises) or f"the job of {scenario.id}"
