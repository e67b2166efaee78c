"""One target on one runtime: what it has, what can be imposed on it, and running things there."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TypeVar

from harness import targets
from harness.core.errors import InputError, NoSuchCommand, Unsupported
from harness.core.facts import Facts
from harness.core.limits import SAFETY_CAPS, Limits
from harness.core.record import NodeRecord, Record
from harness.core.sizes import MIB, format_size
from harness.core.spec import Spec
from harness.core.typed_json import Misshapen
from harness.diagnosis.outcome import Finding, Outcome, assess
from harness.diagnosis.watchlist import watchlist
from harness.host.folders import mountable
from harness.host.progress import Progress, awaited, during
from harness.host.timeouts import TIMEOUT_SCALE, timeout_scale
from harness.results.document import RunEntry
from harness.results.excerpt import run_of
from harness.results.result import Verdict
from harness.results.verdict import Decision, decide
from harness.runner import known_facts
from harness.runner.admission import admitted, room_on
from harness.runner.claims import Claim, claim_of
from harness.runner.execute import execute
from harness.runner.plan import DEFAULT_SHM, Imposed, Program, Site, plan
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

T = TypeVar("T")

_PROBE_SECONDS = 120
_READ_THE_INTERPRETER = """
for path in {line.split(None, 5)[-1].strip() for line in open("/proc/1/maps")}:
    if path.startswith("/") and not path.startswith("/dev/"):
        open(path, "rb").read()
"""


class Unprobeable(Exception):
    """The target has a Python, and it does not work."""

    def __init__(self, run: RunEntry, record: Record) -> None:
        self.run = run
        self.decision = decide([run])
        # The container started, so the host did its part. Only silence could be the engine's.
        if (node := record.lead).readback is None and (node.log or not node.timed_out):
            reason = f"the target's Python does not work: {run.detail}"
            self.decision = Decision(Verdict.BROKEN, reason)


class _Nested(Event):
    """For whoever only asks `is_set`."""

    def __init__(self, outer: Event) -> None:
        super().__init__()
        self._outer = outer

    def is_set(self) -> bool:
        return super().is_set() or self._outer.is_set()


class Runner:
    def __init__(
        self,
        target: Target,
        runtime: Runtime,
        store: Store,
        scenarios: Sequence[Scenario],
        cancel: Event | None = None,
        progress: Progress = lambda _: None,
    ) -> None:
        """`scenarios` are all that will run here, so that one probe can serve them."""
        self.target = target
        self.runtime = runtime
        self._store = store
        self._scenarios = scenarios
        self._filesystem: Filesystem | None = None
        self._cancel = cancel or Event()
        self._progress = progress
        # For the targets that a scenario names for single nodes.
        self._others: dict[str, Runner] = {}
        self.room = room_on(runtime)

    @property
    def secrets(self) -> frozenset[str]:
        return self._store.secrets

    def withhold(self, secrets: Iterable[str]) -> None:
        """From here on no record of this invocation has them, whichever runner makes it."""
        self._store.secrets |= {*secrets}

    def prepare(self) -> Filesystem:
        if self._filesystem is None:
            self._filesystem = self.runtime.prepare(self.target.filesystem())
        return self._filesystem

    def alterations(self) -> list[str]:
        return self.runtime.alterations(self.prepare())

    def check(self, conditions: Conditions) -> None:
        """Raises Unsupported unless all that `conditions` names can be imposed, on every node."""
        name = self.runtime.name
        for case in (conditions, *declared.single_nodes(conditions).values()):
            for limit, cause, way_out in self.runtime.obstacles(declared.required_limits(case)):
                raise Unsupported(f"{name} cannot impose {limit}: {cause}", way_out)
            strike = declared.strike_on(case)
            needs_ours = declared.network_of(case) or (strike and strike.action == "cut-off")
            if needs_ours and self.runtime.confinement != "harness":
                raise Unsupported(f"{name} has a network of its own", "Use runc or docker.")
            self._runner_of(case)

    @cached_property
    def facts(self) -> Facts:
        return self.facts_of_either(self.probe)

    def facts_of_either(self, probe: Callable[[str], Facts]) -> Facts:
        """Of `python3`, unless `python` is another interpreter, and the one with the libraries."""
        first = probe("python3")
        if not first.python:
            return probe("python")
        with suppress(Unprobeable):
            if first.lacking(self._modules) and first.has_another_python:
                second = probe("python")
                return second if second.features > first.features else first
        return first

    @cached_property
    def _modules(self) -> set[str]:
        needs = (needs_of(one, case) for one in self._scenarios for case in (CONTROL, PRODUCTION))
        return set[str]().union(*needs)

    def probe(self, python: str, site: Site | None = None, profile: Imposed | None = None) -> Facts:
        """With a `site`, that Python is started as the jobs there are."""
        settings = {name for scenario in self._scenarios for name in scenario.unmask}
        command = [python, "-m", "harness.inside.probe"]
        command += [f"--module={name}" for name in sorted(self._modules)]
        command += [f"--setting={name}" for name in sorted(settings)]
        spec = self._plan_of_own(command, site, profile)
        surroundings = self.runtime.surroundings(self.prepare())
        place = known_facts.place_of(spec, surroundings) if surroundings else None
        if place and (known := known_facts.recall(place)):
            return known
        try:
            facts = self.ask(command, facts_of, site, profile)
        except NoSuchCommand:
            return Facts(python="")
        if place:
            known_facts.keep(place, facts)
        return facts

    def ask(
        self,
        command: list[str],
        read: Callable[[NodeRecord], T],
        site: Site | None = None,
        profile: Imposed | None = None,
    ) -> T:
        """Runs a program of the harness's that reports once. `read` may raise Misshapen."""
        with during("looking at what is installed"):
            record = self.execute(self._plan_of_own(command, site, profile))
        node = record.lead
        if node.exit_code == 127 and f"cannot start {command[0]}: [Errno 2]" in node.log:
            raise NoSuchCommand(f"the target has no {command[0]}", "Put it on its PATH.")
        if node.exit_code != 0 or not node.reports or node.readback is None:
            raise Unprobeable(self.summarise(CONTROL, record, assess(record, Symptom())), record)
        try:
            return read(node)
        except Misshapen as error:
            finding = Finding(
                Outcome.OTHER_FAILURE, f"the target's account of itself is damaged: {error}"
            )
            raise Unprobeable(self.summarise(CONTROL, record, finding), record) from None

    def run(
        self,
        entry: LoadedScenario,
        conditions: Conditions,
        control_peak: int | None,
        repeat: int,
        cancel: Event | None = None,
    ) -> Record:
        """`cancel` is one of `own_cancel`'s."""
        self.check(conditions)
        if declared.is_relative(conditions) and control_peak is None:
            cause = "the memory of the job without its fault could not be measured"
            raise Unsupported(cause, "Run `ddp-harness doctor` to see how to get a memory cgroup.")
        for source in filter(None, (mount.source for mount in entry.mounts)):
            try:
                mountable(Path(source))
            except InputError as error:
                raise Unsupported(error.cause, "Correct the workload's `mounts`.") from None
        cases = declared.per_node(conditions, entry.scenario.workload.nodes)
        for case in cases:
            self._runner_of(case)._check_target(entry.scenario, case)
        others = {name: self._others[name].site for name in map(declared.target_of, cases) if name}
        spec = plan(
            entry,
            conditions,
            self.site,
            other_sites=others,
            control_peak=control_peak,
            repeat=repeat,
        )
        return self.execute(spec, claim_of(spec, control_peak), cancel=cancel)

    def own_cancel(self) -> Event:
        """Ends only the runs that are given it, which also end when all the others do."""
        return _Nested(self._cancel)

    def _runner_of(self, case: Conditions) -> "Runner":
        """Of the target of the node whose conditions those are."""
        if not (name := declared.target_of(case)):
            return self
        if name not in self._others:
            try:
                target = targets.resolve(name, "auto", self._progress)
            except InputError as error:  # one scenario's, which is no reason to stop the others
                raise Unsupported(error.cause, error.way_out) from None
            if self.runtime.name not in target.runtimes:
                cause = f"{name} cannot run under {self.runtime.name}"
                raise Unsupported(cause, f"Use --runtime {target.runtimes[0]}.")
            other = Runner(target, self.runtime, self._store, self._scenarios, self._cancel)
            self._others.setdefault(name, other)
        return self._others[name]

    def _check_target(self, scenario: Scenario, case: Conditions) -> None:
        check_kernel(declared.required_limits(case), self.facts)
        whose = declared.target_of(case) or "the target"
        needs = [*declared.launch_of(case).needs(scenario.workload.launcher), *scenario.needs]
        if lacking := self.facts.lacking(dict.fromkeys(needs)):
            raise Unsupported(f"{whose} lacks {', '.join(lacking)}", "Use one that has it.")
        for library, version in declared.least_versions(case).items():
            if self.facts.is_before(library, version):
                cause = f"{whose}'s {library} is older than {version}"
                raise Unsupported(cause, "Use a newer one.")

    def summarise(self, case: Case, record: Record, finding: Finding) -> RunEntry:
        expected = (Outcome.CLEAN, Outcome.SYMPTOM, Outcome.NOISY, Outcome.ABORTED)
        if finding.outcome not in expected and isinstance(self._filesystem, Tree):
            self._filesystem.check_whole()  # a cache cleaner may have come by since it was prepared
        cut_short = finding.outcome == Outcome.INVALID and record.lead.ran_out_of_time
        is_explained = record.lead.stuck and record.lead.spec.tracing
        if (finding.outcome == Outcome.TIMEOUT and not is_explained) or cut_short:
            hint = f"on a slow host, raise {TIMEOUT_SCALE}"
            if record.stacks:
                hint += f"; {self._store.stacks_of(record.spec).name} is beside the log"
            finding = finding._replace(detail=f"{finding.detail} ({hint})")
        return run_of(case, record, finding, str(self._store.log_of(record.spec)))

    @property
    def site(self) -> Site:
        return self.site_with(self.facts)

    def site_with(self, facts: Facts) -> Site:
        runtime, caps = self.runtime, {**SAFETY_CAPS.named(), "shm": DEFAULT_SHM}
        caps["memory"] = min(caps["memory"], runtime.capacity.memory * 3 // 4 // MIB * MIB)
        for name, value in list(caps.items()):
            if runtime.obstacles(Limits(**{name: value})):
                del caps[name]
        shm = caps.pop("shm", None)
        return Site(
            target=self.target.digest,
            runtime=self.runtime.name,
            facts=facts,
            caps=Limits(**caps, user=runtime.stand_in_user(self.prepare())),
            shm=shm,
            has_shm_within_memory=runtime.has_shm_within_memory,
            confinement=self.runtime.confinement,
            timeout_scale=timeout_scale(),
            starts_quickly=True,
        )

    def _plan_of_own(
        self, command: list[str], site: Site | None = None, profile: Imposed | None = None
    ) -> Spec:
        """For a program of the harness's. With no `site`, on the Python that starts the command."""
        site = site or self.site_with(Facts(python=command[0]))
        return plan(Program(command, _PROBE_SECONDS), Conditions(), site, profile=profile)

    def execute(
        self,
        spec: Spec,
        claim: Claim | None = None,
        known: Sequence[Scenario] = (),
        cancel: Event | None = None,
    ) -> Record:
        """The symptoms of `known` are kept from a flood, as are those of its own scenarios."""

        def when_there_is_room() -> Record:
            taken, ending = claim or claim_of(spec, None), cancel or self._cancel
            admission = admitted(taken, self.room, self._store.folder, ending, self._progress)
            with awaited("free CPUs or memory", admission):
                return self._start(spec, known, ending)

        return self._store.once(spec, when_there_is_room)

    def _start(self, spec: Spec, known: Sequence[Scenario], cancel: Event) -> Record:
        runners = {one.target.digest: one for one in [*self._others.values(), self]}
        filesystems = {node.target: runners[node.target].prepare() for node in spec.nodes}
        for node in spec.nodes:
            if node.limits.oom_killer is False:
                # A file's pages are charged to whoever reads them first. Were that this container,
                # the limit would evict Python's own code, and the next call into it sleep for ever.
                command = [node.python, "-S", "-c", _READ_THE_INTERPRETER]
                warm_up = runners[node.target]._plan_of_own(command)
                execute(self.runtime, filesystems, warm_up, cancel)
        watched = watchlist([*self._scenarios, *known])
        return execute(self.runtime, filesystems, spec, cancel, watched, self._progress)


def check_kernel(limits: Limits, facts: Facts) -> None:
    """What only a probe shows, since the runtime's host need not be this one."""
    if limits.swap and limits.swap > facts.host_swap:
        cause = f"the host has less than {format_size(limits.swap)} of swap"
        raise Unsupported(cause, "Add swap to it.")
    if limits.hide_yama and "process_vm_readv" in facts.denied_syscalls:
        raise Unsupported("the runtime's own filter denies CMA", "Use runc or docker.")
    if limits.hide_yama and facts.host_ptrace_scope > 1:
        cause = f"the host's kernel.yama.ptrace_scope is {facts.host_ptrace_scope}"
        raise Unsupported(f"{cause}, which forbids CMA", "Use a host on which it is 0 or 1.")
