"""One target on one runtime: what it has, what can be imposed on it, and running things there."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from threading import Event

from harness.core.errors import NoSuchCommand, Unsupported
from harness.core.facts import Facts
from harness.core.limits import Limits
from harness.core.record import Record
from harness.core.sizes import GIB, MIB, format_size
from harness.core.spec import CLUSTER_SETTINGS, Spec
from harness.core.typed_json import Misshapen
from harness.diagnosis.outcome import Finding, Outcome, assess
from harness.diagnosis.watchlist import watchlist
from harness.host.timeouts import TIMEOUT_SCALE, timeout_scale
from harness.inside.layout import QUICK_IMPORT
from harness.results.excerpt import run_of
from harness.results.verdict import Decision, Run, Verdict, decide
from harness.runner.admission import admitted, room_on
from harness.runner.claims import Claim, claim_of
from harness.runner.execute import execute
from harness.runner.launchers import launch_command, launch_environment
from harness.runner.probed import facts_of
from harness.runner.store import Store
from harness.runtimes.filesystem import Filesystem, Tree
from harness.runtimes.protocol import Runtime
from harness.scenario import conditions as declared
from harness.scenario.cases import CONTROL, PRODUCTION, Case, needs_of
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.conditions import Conditions
from harness.scenario.declaration import Scenario
from harness.scenario.symptom import Symptom
from harness.targets.protocol import Target

DEFAULT_SHM = GIB
MEMORY_CAP = 8 * GIB
PIDS_CAP = 2048
_PROBE_SECONDS = 120
_READ_THE_INTERPRETER = """
for path in {line.split(None, 5)[-1].strip() for line in open("/proc/1/maps")}:
    if path.startswith("/") and not path.startswith("/dev/"):
        open(path, "rb").read()
"""


class Unprobeable(Exception):
    """The target has a Python, and it does not work."""

    def __init__(self, run: Run, record: Record) -> None:
        self.run = run
        self.decision = decide([run])
        # The container started, so the host did its part. Only silence could be the engine's.
        if record.readback is None and (record.log or not record.timed_out):
            reason = f"the target's Python does not work: {run.detail}"
            self.decision = Decision(Verdict.BROKEN, reason)


class Runner:
    def __init__(
        self,
        target: Target,
        runtime: Runtime,
        store: Store,
        scenarios: Sequence[Scenario],
        cancel: Event | None = None,
    ) -> None:
        """`scenarios` are all that will run here, so that one probe can serve them."""
        self._target = target
        self.runtime = runtime
        self._store = store
        self._scenarios = scenarios
        self._filesystem: Filesystem | None = None
        self._cancel = cancel or Event()
        self.room = room_on(runtime)

    def prepare(self) -> Filesystem:
        if self._filesystem is None:
            self._filesystem = self.runtime.prepare(self._target.filesystem())
        return self._filesystem

    def check(self, conditions: Conditions) -> None:
        """Raises Unsupported unless every limit that `conditions` names can be imposed."""
        for limit, cause, way_out in self.runtime.obstacles(declared.required_limits(conditions)):
            raise Unsupported(f"{self.runtime.name} cannot impose {limit}: {cause}", way_out)

    @cached_property
    def facts(self) -> Facts:
        """Of `python3`, unless `python` is another interpreter, and the one with the libraries."""
        needs = (needs_of(one, case) for one in self._scenarios for case in (CONTROL, PRODUCTION))
        modules = set[str]().union(*needs)
        first = self._probe("python3", modules)
        if not first.python:
            return self._probe("python", modules)
        with suppress(Unprobeable):
            if first.lacking(modules):
                second = self._probe("python", modules)
                return second if second.features > first.features else first
        return first

    def _probe(self, python: str, modules: set[str]) -> Facts:
        settings = {name for scenario in self._scenarios for name in scenario.unmask}
        command = [python, "-m", "harness.inside.probe"]
        command += [f"--module={name}" for name in sorted(modules)]
        command += [f"--setting={name}" for name in sorted(settings)]
        try:
            record = self.execute(self.spec(python, Limits(), command, _PROBE_SECONDS))
        except NoSuchCommand:
            return Facts(python="")
        if record.exit_code != 0 or not record.reports or record.readback is None:
            raise Unprobeable(self.summarise(CONTROL, record, assess(record, Symptom())), record)
        try:
            return facts_of(record)
        except Misshapen as error:
            finding = Finding(Outcome.OTHER_FAILURE, f"the probe's result is damaged: {error}")
            raise Unprobeable(self.summarise(CONTROL, record, finding), record) from None

    def run(
        self, entry: LoadedScenario, conditions: Conditions, control_peak: int | None, repeat: int
    ) -> Record:
        self.check(conditions)
        if declared.is_relative(conditions) and control_peak is None:
            cause = "the control's memory could not be measured"
            raise Unsupported(cause, "Run `ddp-harness doctor` to see how to get a memory cgroup.")
        required = declared.required_limits(conditions, control_peak)
        self.check_kernel(required)
        workload, launch = entry.scenario.workload, declared.launch_of(conditions)
        if lacking := self.facts.lacking(launch.needs(workload.launcher)):
            raise Unsupported(f"the target lacks {', '.join(lacking)}", "Use one that has it.")
        for library, version in declared.least_versions(conditions).items():
            if self.facts.is_before(library, version):
                cause = f"the target's {library} is older than {version}"
                raise Unsupported(cause, "Use a newer one.")
        # Forked ranks have not been tried on a GPU.
        preload = workload.preload and not required.gpus
        command = launch_command(workload, self.facts, launch, preload=preload)
        command += declared.arguments(conditions)
        env = {**launch_environment(required, self.facts), QUICK_IMPORT: "1"}
        env.update(declared.environment(conditions))
        spec = self.spec(self.facts.python, required, command, workload.deadline)
        if patience := declared.patience(conditions):
            spec = replace(spec, patience=patience * timeout_scale())
        ranks = launch.ranks or workload.ranks
        spec = replace(spec, env=env, files=entry.files, ranks=ranks, repeat=repeat)
        return self.execute(spec, claim_of(spec, control_peak))

    def check_kernel(self, limits: Limits) -> None:
        """What only a probe shows, since the runtime's host need not be this one."""
        if limits.swap and limits.swap > self.facts.host_swap:
            cause = f"the host has less than {format_size(limits.swap)} of swap"
            raise Unsupported(cause, "Add swap to it.")
        if limits.hide_yama and self.facts.host_ptrace_scope > 1:
            cause = f"the host's kernel.yama.ptrace_scope is {self.facts.host_ptrace_scope}"
            raise Unsupported(f"{cause}, which forbids CMA", "Use a host on which it is 0 or 1.")

    def summarise(self, case: Case, record: Record, finding: Finding) -> Run:
        expected = finding.outcome in (Outcome.CLEAN, Outcome.SYMPTOM, Outcome.NOISY)
        if not expected and isinstance(self._filesystem, Tree):
            self._filesystem.check_whole()  # a cache cleaner may have come by since it was prepared
        if finding.outcome == Outcome.TIMEOUT:
            hint = f"on a slow host, raise {TIMEOUT_SCALE}"
            if record.stacks:
                hint += f"; {self._store.stacks_of(record.spec).name} is beside the log"
            finding = finding._replace(detail=f"{finding.detail} ({hint})")
        return run_of(case, record, finding, str(self._store.log_of(record.spec)))

    def spec(self, python: str, required: Limits, command: list[str], deadline: float) -> Spec:
        memory = min(MEMORY_CAP, self.runtime.host_memory * 3 // 4 // MIB * MIB)
        wanted = Limits(memory=memory, swap=0, pids=PIDS_CAP)
        blocked = {obstacle.limit for obstacle in self.runtime.obstacles(wanted)}
        caps = {
            name: value
            for name, value in wanted.named().items()
            if name not in blocked and name not in required.named()
        }
        return Spec(
            target=self._target.digest,
            runtime=self.runtime.name,
            python=python,
            limits=Limits(shm=DEFAULT_SHM, **caps).overlaid(required),
            safety_caps=tuple(caps),
            command=tuple(command),
            unset=CLUSTER_SETTINGS,
            deadline=deadline * timeout_scale(),
        )

    def execute(
        self, spec: Spec, claim: Claim | None = None, known: Sequence[Scenario] = ()
    ) -> Record:
        """The symptoms of `known` are kept from a flood, as are those of its own scenarios."""

        def when_there_is_room() -> Record:
            taken = claim or claim_of(spec, None)
            with admitted(taken, self.room, self._store.folder, self._cancel):
                return self._start(spec, known)

        return self._store.once(spec, when_there_is_room)

    def _start(self, spec: Spec, known: Sequence[Scenario]) -> Record:
        if spec.limits.oom_killer is False:
            # A file's pages are charged to whoever reads them first. Were that this container,
            # the limit would evict Python's own code, and the next call into it sleep for ever.
            command = [spec.python, "-S", "-c", _READ_THE_INTERPRETER]
            warm_up = self.spec(spec.python, Limits(), command, _PROBE_SECONDS)
            execute(self.runtime, self.prepare(), warm_up, self._cancel)
        watched = watchlist([*self._scenarios, *known])
        return execute(self.runtime, self.prepare(), spec, self._cancel, watched)
