"""Runs a healthy workload, or the user's command, under a profile that is fitted to the host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.core.errors import HostError, Unsupported
from harness.core.facts import Facts
from harness.core.limits import Limits
from harness.core.record import Record
from harness.core.spec import CLUSTER_SETTINGS, is_cluster_setting
from harness.diagnosis.cause import Diagnosis, diagnose
from harness.diagnosis.outcome import Outcome
from harness.diagnosis.readback import mismatches
from harness.diagnosis.triage import likeliest
from harness.jobs import fabrics, secrets
from harness.jobs.clamps import Fitted, Host, fit, fit_gpus
from harness.jobs.demand import Demand
from harness.jobs.left_out import LeftOut, left_out
from harness.jobs.own_command import OwnCommand
from harness.jobs.startup import Startup, find_startup, first_facts
from harness.profiles.profile import Profile
from harness.results.document import Clamp, RunEntry
from harness.runner.claims import claim_under_profile
from harness.runner.own_job import OwnJob, cluster_env
from harness.runner.plan import Imposed, Program, plan
from harness.runner.runner import Runner, Unprobeable, check_kernel
from harness.scenario import conditions as declared
from harness.scenario.cases import Case
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.conditions import Conditions
from harness.scenario.declaration import Scenario

_TRIAL_SECONDS = 60


Subject = LoadedScenario | OwnCommand


@dataclass(frozen=True)
class Attempt:
    profile: Profile
    fitted: Fitted
    record: Record
    diagnosis: Diagnosis
    run: RunEntry
    left_out: LeftOut | None = None

    @property
    def outcome(self) -> Outcome:
        return self.diagnosis.finding.outcome


class ProfileRunner:
    def __init__(
        self,
        runner: Runner,
        known: Sequence[Scenario],
        profile: Profile,
        python: str | None = None,
        command: OwnCommand | None = None,
    ) -> None:
        """`known` are the scenarios whose symptoms are recognised. `python` is the user's choice.

        Whatever is changed for an attempt, its jobs are started as they are under `profile`.
        An entrypoint gets the mounts and variables of `command`, whichever job it starts.
        """
        self.runner = runner
        runner.withhold(command.secrets if command else secrets.of_the_file(profile))
        self._known = known
        self._command = command
        self._refusals: dict[str, str | None] = {}
        runtime, capacity = runner.runtime, runner.runtime.capacity
        self._first = first_facts(runner, python)
        self.host = Host(
            memory=capacity.memory,
            cpus=capacity.cpus,
            pids=capacity.pids,
            facts=self._first,
            cgroup_version=capacity.cgroup_version,
            is_cluster=runtime.is_cluster,
            has_shm_within_memory=runtime.has_shm_within_memory,
            has_own_confinement=runtime.confinement == "runtime",
            refusal=self._refusal,
        )
        self.startup = Startup(site=runner.site_with(self._first))
        if self._first.python:
            identity = _supplied(self.identity(profile), command)
            self.startup = find_startup(runner, self.startup.site, profile, identity, python)
        self.facts = self.startup.site.facts
        # The file's own are tried, and a failure that they cause is no verdict.
        baked = {n: v for n, v in self.startup.examined.env.items() if n not in profile.env}
        self._networks_of_the_image = [
            name for name in baked if fabrics.networks_in(name, baked[name])
        ]

    def identity(self, profile: Profile) -> Imposed:
        """The profile's user and variables, without its limits."""
        fitted = fit(profile, Demand(), self.host)
        limits = Limits(user=fitted.limits.user, groups=fitted.limits.groups)
        imposed = Imposed(limits=limits, env=fitted.env, cluster_env=_cluster_env(profile))
        return _supplied(imposed, self._command if self.startup.wrapper else None)

    def job_of(self, command: OwnCommand, profile: Profile) -> OwnJob:
        return command.job(self.runner.target.config, profile, self.startup)

    def fit(self, profile: Profile, demand: Demand, *, with_gpus: bool) -> Fitted:
        fitted = fit(profile, demand, self.host)
        gpus = fit_gpus(profile, self.host) if with_gpus else 0
        if gpus != profile.gpus:
            reason = "the host gave no more" if with_gpus else "the built-in workloads run on CPU"
            clamp = Clamp("gpus", str(profile.gpus), str(gpus), reason)
            fitted = replace(fitted, clamps=(*fitted.clamps, clamp))
        return replace(fitted, limits=replace(fitted.limits, gpus=gpus or None))

    def attempt(
        self, subject: Subject, case: Case, profile: Profile, demand: Demand, repeat: int = 0
    ) -> Attempt:
        fitted = self.fit(profile, demand, with_gpus=isinstance(subject, OwnCommand))
        own = None if isinstance(subject, OwnCommand) else subject.scenario
        imposed = Imposed(
            limits=fitted.limits,
            env=fitted.env,
            safety_caps=fitted.safety_caps,
            ranks=fitted.demand.ranks,
            host_cpus=self.host.cpus,
            unset=(*CLUSTER_SETTINGS, *self._networks_of_the_image),
            cluster_env=_cluster_env(profile),
        )
        work: OwnJob | LoadedScenario
        if isinstance(subject, OwnCommand):
            work, imposed = self.job_of(subject, profile), _supplied(imposed, subject)
            given = cluster_env(work, 0)
            fitted = replace(fitted, clamps=tuple(c for c in fitted.clamps if c.limit not in given))
        else:
            work = subject
            imposed = _supplied(imposed, self._command if self.startup.wrapper else None)
        conditions = _production(own, fitted.demand, self.facts) if own else Conditions()
        spec = plan(work, conditions, self.startup.site, profile=imposed, repeat=repeat)
        if own:
            check_kernel(spec.nodes[0].limits, self._first)
        claim = claim_under_profile(spec, fitted.demand.shm_needed)
        record = self.runner.execute(spec, claim, self._known)
        diagnosis = diagnose(record, own, self._known, likeliest)
        run = self.runner.summarise(case, record, diagnosis.finding)
        if not isinstance(subject, OwnCommand):
            return Attempt(profile, fitted, record, diagnosis, run)
        missing = left_out(record, diagnosis, subject, profile, fitted)
        return Attempt(profile, fitted, record, diagnosis, run, missing)

    def _refusal(self, limits: Limits) -> str | None:
        if repr(limits) not in self._refusals:
            self._refusals[repr(limits)] = self._try(limits)
        return self._refusals[repr(limits)]

    def _try(self, limits: Limits) -> str | None:
        """An engine cannot be asked how high a ulimit may go, or whether it has a GPU."""
        for _, cause, way_out in self.runner.runtime.obstacles(limits):
            return f"{cause}. {way_out}".rstrip(".")
        nothing = Program([self._first.python, "-S", "-c", ""], _TRIAL_SECONDS)
        site = self.runner.site_with(self._first)
        spec = plan(nothing, Conditions(), site, profile=Imposed(limits=limits))
        try:
            node = self.runner.execute(spec).lead
        except Unsupported as error:
            return str(error).rstrip(".")
        # With no readback the limits were too tight for the supervisor, which the real run shows.
        return "; ".join(mismatches(node.spec, node.readback)) or None if node.readback else None


def runner_of_a_job(
    runner: Runner,
    known: Sequence[Scenario],
    profile: Profile,
    command: OwnCommand,
    python: str | None = None,
) -> ProfileRunner:
    """For where a target whose Python does not work is an error, and no verdict."""
    command.words(runner.target.config, profile)
    try:
        found = ProfileRunner(runner, known, profile, python, command)
    except Unprobeable as failure:
        raise HostError(failure.decision.reason, f"See {failure.run.log}.") from None
    if lacking := found.facts.lacking(()):
        cause = f"{runner.target.name} lacks {lacking[0]}"
        raise HostError(cause, "Its runs are measured by that Python.")
    return found


def _supplied(imposed: Imposed, command: OwnCommand | None) -> Imposed:
    if not command:
        return imposed
    if any(mount.target == "/tmp" for mount in command.mounts):
        imposed = replace(imposed, limits=replace(imposed.limits, tmp=None, tmp_noexec=None))
    return replace(imposed, mounts=command.mounts, private_env=command.env)


def _cluster_env(profile: Profile) -> dict[str, str]:
    return {name: value for name, value in profile.env.items() if is_cluster_setting(name)}


def _production(scenario: Scenario, demand: Demand, facts: Facts) -> Conditions:
    production = scenario.production
    assert production, "only a scenario with a production case is a subject"
    arguments = {"workers": demand.workers, "batch-bytes": demand.batch_bytes}
    # Any other MPI is to fail where the limits take its shared memory away, and not to slow down.
    env = None if fabrics.may_use_shared_memory(facts) else fabrics.over_loopback(facts)
    asked = Conditions(args=arguments if production.demand else None, env=env or None)
    return declared.overlay(production.conditions, asked)
