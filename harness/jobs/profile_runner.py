"""Runs a healthy workload, or the user's command, under a profile that is fitted to the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.core.errors import Unsupported
from harness.core.limits import Limits
from harness.core.record import Record
from harness.core.spec import Spec
from harness.diagnosis.cause import Diagnosis, diagnose
from harness.diagnosis.outcome import Outcome
from harness.diagnosis.readback import mismatches
from harness.diagnosis.triage import likeliest
from harness.inside.layout import WORKLOAD_FOLDER
from harness.jobs.clamps import Fitted, Host, fit, fit_gpus
from harness.jobs.demand import Demand
from harness.profiles.profile import Profile
from harness.results.document import Clamp
from harness.results.verdict import Run
from harness.runner.claims import WHOLE_HOST
from harness.runner.launchers import launch_command, launch_environment
from harness.runner.runner import Runner
from harness.scenario import conditions as declared
from harness.scenario.cases import Case
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.conditions import Conditions
from harness.scenario.declaration import Scenario

_TRIAL_SECONDS = 60


@dataclass(frozen=True)
class OwnCommand:
    """The user's own smoke test: a line for the target's shell."""

    line: str
    deadline: float
    # By name. With any, it runs in the folder that they are copied to.
    files: Mapping[str, str] = field(default_factory=dict, hash=False)


Subject = LoadedScenario | OwnCommand


@dataclass(frozen=True)
class Attempt:
    profile: Profile
    fitted: Fitted
    record: Record
    diagnosis: Diagnosis
    run: Run

    @property
    def outcome(self) -> Outcome:
        return self.diagnosis.finding.outcome


class ProfileRunner:
    def __init__(self, runner: Runner, known: Sequence[Scenario]) -> None:
        """`known` are the scenarios whose symptoms are recognised."""
        self.runner = runner
        self._known = known
        self._refusals: dict[str, str | None] = {}
        self._host = Host(
            memory=runner.runtime.host_memory,
            cpus=runner.runtime.host_cpus,
            facts=runner.facts,
            refusal=self._refusal,
        )

    def fit(self, profile: Profile, demand: Demand, *, with_gpus: bool) -> Fitted:
        fitted = fit(profile, demand, self._host)
        gpus = fit_gpus(profile, self._host) if with_gpus else 0
        if gpus != profile.gpus:
            reason = "the host gave no more" if with_gpus else "the built-in workloads run on CPU"
            clamp = Clamp("gpus", str(profile.gpus), str(gpus), reason)
            fitted = replace(fitted, clamps=(*fitted.clamps, clamp))
        return replace(fitted, limits=replace(fitted.limits, gpus=gpus or None))

    def attempt(
        self, subject: Subject, case: Case, profile: Profile, demand: Demand, repeat: int = 0
    ) -> Attempt:
        fitted = self.fit(profile, demand, with_gpus=isinstance(subject, OwnCommand))
        if isinstance(subject, OwnCommand):
            own, spec = None, self._command_spec(subject, fitted)
        else:
            own, spec = subject.scenario, self._workload_spec(subject, fitted)
        caps = tuple(dict.fromkeys([*fitted.safety_caps, *spec.safety_caps]))
        spec = replace(spec, safety_caps=caps, repeat=repeat)
        # Its limits and its deadline were fitted to the whole host.
        record = self.runner.execute(spec, WHOLE_HOST, self._known)
        diagnosis = diagnose(record, own, self._known, likeliest)
        run = self.runner.summarise(case, record, diagnosis.finding)
        return Attempt(profile, fitted, record, diagnosis, run)

    def _command_spec(self, command: OwnCommand, fitted: Fitted) -> Spec:
        enter = f"cd {WORKLOAD_FOLDER} || exit; " if command.files else ""
        words = ["/bin/sh", "-c", enter + command.line]
        spec = self.runner.spec(self._host.facts.python, fitted.limits, words, command.deadline)
        return replace(spec, env=fitted.env, files=command.files, ranks=0)

    def _workload_spec(self, entry: LoadedScenario, fitted: Fitted) -> Spec:
        production, facts, demand = entry.scenario.production, self._host.facts, fitted.demand
        assert production, "only a scenario with a production case is a subject"
        conditions = production.conditions
        if production.demand:
            arguments = {"workers": demand.workers, "batch-bytes": demand.batch_bytes}
            conditions = declared.overlay(conditions, Conditions(args=arguments))
        limits = fitted.limits.overlaid(declared.required_limits(conditions))
        self.runner.check_kernel(limits)
        workload = replace(entry.scenario.workload, ranks=demand.ranks)
        words = [*launch_command(workload, facts), *declared.arguments(conditions)]
        # A small quota makes a healthy job slow, which is not a hang.
        slowness = max(demand.ranks / (limits.cpus or self._host.cpus) / 2, 1)
        return replace(
            self.runner.spec(facts.python, limits, words, workload.deadline * slowness),
            default_env=launch_environment(Limits(), facts),
            env={**declared.environment(conditions), **fitted.env},
            files=entry.files,
            ranks=demand.ranks,
        )

    def _refusal(self, limits: Limits) -> str | None:
        if repr(limits) not in self._refusals:
            self._refusals[repr(limits)] = self._try(limits)
        return self._refusals[repr(limits)]

    def _try(self, limits: Limits) -> str | None:
        """An engine cannot be asked how high a ulimit may go, or whether it has a GPU."""
        for _, cause, way_out in self.runner.runtime.obstacles(limits):
            return f"{cause}. {way_out}".rstrip(".")
        python = self.runner.facts.python
        spec = self.runner.spec(python, limits, [python, "-S", "-c", ""], _TRIAL_SECONDS)
        try:
            readback = self.runner.execute(spec).readback
        except Unsupported as error:
            return str(error).rstrip(".")
        # With no readback the limits were too tight for the supervisor, which the real run shows.
        return "; ".join(mismatches(spec.limits, readback)) or None if readback else None
