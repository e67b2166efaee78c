"""Runs the checks and the production cases, and explains those that fail."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from harness.checks import hardware
from harness.checks.inspection import Inspection
from harness.checks.observation import OF_THE_PYTHON
from harness.core.errors import CannotStart, HostError, Unsupported
from harness.gate import findings
from harness.gate.draft import Draft, Judged, id_of, needs_in_a_gate
from harness.gate.fix_search import FixSearch, fix_entry
from harness.gate.options import GateOptions
from harness.gate.remedies import Remedy
from harness.gate.verdict import Evidence, decide
from harness.host.progress import Progress, during
from harness.jobs.clamps import wanted_demand
from harness.jobs.own_command import OwnCommand
from harness.jobs.profile_runner import Attempt, ProfileRunner, Subject
from harness.jobs.startup import Startup
from harness.results.document import (
    ResultsFile,
    RunEntry,
)
from harness.results.result import Verdict
from harness.results.verdict import Decision
from harness.runner.runner import Runner, Unprobeable
from harness.runner.runners import Runners
from harness.scenario.cases import PRODUCTION
from harness.scenario.catalogue import LoadedScenario

_MOST_WAITING = 32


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
        self._profile = options.profile
        self._policy = options.policy
        self._demand = wanted_demand(options.profile, options.demand)
        self._progress = progress
        self._runtime: str | None = None
        self._options = options
        # Each mostly waits, and it is the runner that decides how many run at once.
        self._pool = ThreadPoolExecutor(_MOST_WAITING)
        self._ahead: dict[str, Future[Evidence]] = {}

    def close(self) -> None:
        """Ends what was started ahead."""
        self._runners.cancel.set()
        self._pool.shutdown(cancel_futures=True)
        self._runners.cancel.clear()

    def start(self, subjects: Sequence[Subject], checks: Collection[str]) -> None:
        """Starts their runs side by side. Whatever stands in the way, `judge` tells of it."""
        with suppress(HostError, Unprobeable):
            self._inspection.begin(checks, self._pool)
            for one in subjects:
                if isinstance(one, LoadedScenario) and one.scenario.id not in self._ahead:
                    self._ahead[one.scenario.id] = self._pool.submit(self._run_ahead, one)

    def judge(
        self,
        subjects: Sequence[Subject],
        checks: Collection[str] = (),
        left_out: Sequence[str] = (),
        so_far: Callable[[ResultsFile], None] = lambda _: None,
    ) -> ResultsFile:
        """Raises HostError if the target cannot be built. `left_out` are ids, for the summary.

        `so_far` is given the results at the start, and after each subject.
        """
        draft = Draft(self._runners.target, self._options, self._demand, left_out)
        so_far(draft.results())
        if "architecture" in checks:
            before = self._options.expected.before
            config, start = self._runners.target.config, before.start if before else None
            draft.seen += hardware.architecture(config, self._profile, start)
        try:
            runner = self._profile_runner
        except (HostError, Unprobeable) as error:
            draft.runtime = self._runtime
            return draft.unstarted(subjects, *self._without_a_runner(error))
        draft.runtime, draft.started = self._runtime, (runner, self._inspection)
        self.start(subjects, checks)
        draft.seen += self._inspection.of_the_start()
        draft.seen += findings.lost_libraries(runner.facts, _hidden(runner.startup), self._policy)
        remedy = Remedy()
        for subject in subjects:
            draft.judged.append(one := self._judge(subject, remedy))
            remedy = one.search.proved[-1] if one.search and one.search.proved else remedy
            so_far(draft.so_far())
        self._unite_fixes(draft.judged, remedy)
        moot = OF_THE_PYTHON if _hidden(runner.startup) else ()
        draft.add_checks(self._inspection.observations({*checks} - {*moot}), checks)
        return draft.results()

    def _without_a_runner(self, error: Exception) -> tuple[Decision, tuple[RunEntry, ...]]:
        config = self._runners.target.config
        if config and config.architecture not in ("", config.host_architecture):
            reason = f"the image is for {config.architecture}; gate it on a host that is too"
            return Decision(Verdict.UNSUPPORTED, reason), ()
        if isinstance(error, CannotStart) and not self._profile.user:
            return Decision(Verdict.BROKEN, str(error)), ()
        if isinstance(error, Unprobeable):
            return error.decision, (error.run,)
        if isinstance(error, Unsupported):
            return decide(Evidence("", unsupported=str(error)), self._policy), ()
        raise error

    @cached_property
    def _inspection(self) -> Inspection:
        expected = self._options.expected
        return Inspection(self._profile_runner, self._profile, expected, self._progress)

    @cached_property
    def _profile_runner(self) -> ProfileRunner:
        """On the first runtime that can impose all of the profile, or else the first that works."""
        working: dict[Runner, ProfileRunner] = {}

        def check(runner: Runner) -> None:
            self._runtime = runner.runtime.name
            runner.prepare()
            python, command = self._options.python, self._options.command
            one = ProfileRunner(runner, self._known, self._profile, python, command)
            working[runner] = one
            if one.facts.python and one.fit(self._profile, self._demand, with_gpus=False).unimposed:
                raise Unsupported("it cannot impose all of the job file's limits", "")

        try:
            chosen = working[self._runners.first(check)]
        except Unsupported:
            if not working:
                raise
            chosen = next(iter(working.values()))
        self._runtime = chosen.runner.runtime.name
        return chosen

    def _judge(self, subject: Subject, known: Remedy) -> Judged:
        """A failure is followed by its control and, unless it is waived, by a search for a fix."""
        ahead = self._ahead.get(id_of(subject))
        seen = ahead.result() if ahead else self._production(subject)
        runner, search = self._profile_runner, None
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
        return Judged(subject, decision, [failure.run] if failure else [], search, failure)

    def _run_ahead(self, subject: Subject) -> Evidence:
        """A failure's control too, since a broken library fails every scenario."""
        seen = self._production(subject)
        if seen.production and decide(seen, self._policy).verdict == Verdict.FAILED:
            with suppress(HostError):
                FixSearch(
                    self._profile_runner, subject, seen.production, self._demand, lambda _: None
                )
        return seen

    def _production(self, subject: Subject) -> Evidence:
        name = id_of(subject)
        if lacking := self._lacking(subject):
            return Evidence(name, lacking=lacking)
        for library in {"torch", "mpi"}.intersection(needs_in_a_gate(subject)):
            if hang := self._inspection.hang_of(library):
                return Evidence(name, hung=hang.id)
        self._progress(f"{name}: running under the job file's limits")
        try:
            with during(name):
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
        return self._profile_runner.facts.lacking(needs_in_a_gate(subject))

    def _unite_fixes(self, judged: Sequence[Judged], last: Remedy) -> None:
        """Each remedy was built on the one before, so the last may well cure them all."""
        if not last or fix_entry(last, self._profile, ()).inexpressible:
            return
        with suppress(HostError):
            for search in filter(None, (one.search for one in judged)):
                if search.proved and last not in search.proved and search.cures(last):
                    search.proved[-1] = last


def _hidden(startup: Startup) -> set[str]:
    """Those of "torch" and "mpi" that the job may reach, in a way that the gate cannot."""
    facts = startup.site.facts
    is_unknown = startup.passed_over or (startup.chosen_python and not facts.python)
    return {*startup.examined.on_disk} - facts.features if is_unknown else set()
