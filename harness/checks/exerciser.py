"""Runs an exercise as the image starts, and finds the variable that makes one fail."""

from collections.abc import Sequence
from dataclasses import replace

from harness.checks.exercises import Exercise
from harness.checks.outcome import Ending, ending_of
from harness.checks.variables import left_out
from harness.core.record import Record
from harness.diagnosis.outcome import Outcome, assess
from harness.host.progress import Progress, during
from harness.jobs.fabrics import over_loopback
from harness.jobs.profile_runner import ProfileRunner
from harness.profiles.profile import Profile
from harness.results.document import RunEntry
from harness.runner.claims import WHOLE_HOST
from harness.runner.plan import plan
from harness.scenario.cases import Case
from harness.scenario.conditions import Conditions, with_patience
from harness.scenario.symptom import Symptom

_PATIENCE_SECONDS = 20


class Exerciser:
    def __init__(self, runner: ProfileRunner, profile: Profile, progress: Progress) -> None:
        self._progress = progress
        self._runner = runner
        self._identity = runner.identity(profile)
        self._env = runner.startup.examined.env

    def ending(self, exercise: Exercise, without: Sequence[str] = (), repeat: int = 0) -> Ending:
        return ending_of(*self.run(exercise, without, repeat))

    def run(
        self, exercise: Exercise, without: Sequence[str] = (), repeat: int = 0
    ) -> tuple[Record, RunEntry]:
        """A repeat is for measuring, and has the host to itself. Raises HostError."""
        runner, identity, nodes = (
            self._runner.runner,
            self._identity,
            exercise.script.workload.nodes,
        )
        if not without:
            self._progress(f"checking {exercise.name}")
        unset = (*left_out(self._env, nodes, self._runner.facts), *without)
        # So that a fall to TCP shows as one.
        loopback = over_loopback(self._runner.facts) if nodes == 1 else {}
        forced = {**loopback, **exercise.env}
        given = {**identity.cluster_env, **identity.env}
        env = {name: value for name, value in given.items() if name not in {*unset, *forced}}
        case = Conditions(env=forced or None)
        # The importer keeps its own time, for each package.
        case = with_patience(case, None if exercise.name == "imports" else _PATIENCE_SECONDS)
        imposed = replace(identity, env=env, unset=unset, cluster_env=given)
        spec = plan(
            exercise.script, case, self._runner.startup.site, profile=imposed, repeat=repeat
        )
        with during(f"the check {exercise.name}"):
            record = runner.execute(spec, WHOLE_HOST if repeat else None)
        finding = assess(record, Symptom())
        return record, runner.summarise(Case("check", exercise.name), record, finding)

    def harmful_variables(self, exercise: Exercise, suspects: Sequence[str]) -> Sequence[str]:
        """The fewest of `suspects`, found by halving, without which it is clean; or none."""
        if not suspects or self.run(exercise, suspects)[1].outcome != Outcome.CLEAN:
            return []
        middle = len(suspects) // 2
        halves = (suspects[:middle], suspects[middle:]) if middle else ()
        return next(
            filter(None, (self.harmful_variables(exercise, one) for one in halves)), suspects
        )
