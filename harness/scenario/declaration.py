"""The declaration of one reported failure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple, get_args

from harness.core import checks
from harness.core.launch import Launcher
from harness.core.network import MOST_NODES
from harness.scenario.conditions import (
    Conditions,
    edits_of,
    is_relative,
    launch_of,
    least_versions,
    overlay,
    required_limits,
)
from harness.scenario.nodes import check_nodes
from harness.scenario.remedies import Fix, Myth, failure_of
from harness.scenario.symptom import Crash, NodeEvidence, Symptom, compile_pattern, evidence_of

Trigger = Literal["confirmed", "inferred"]
# Where the cause lies.
Layer = Literal[
    "container", "image", "launcher", "network", "mpi", "ddp", "data", "checkpoint", "gpu", "other"
]

_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_NAME_RULE = "lower-case words joined by hyphens"


@dataclass(frozen=True)
class Source:
    """A public report of the failure."""

    title: str
    url: str | None = None


@dataclass(frozen=True)
class Workload:
    """The script that every rank runs. Its path is relative to the declaration.

    `ranks` are those of the whole job, and are dealt evenly to its `nodes`. A `command` takes the
    place of the script and its launcher, and need know nothing of the harness.
    """

    script: str = "workload.py"
    _: KW_ONLY
    ranks: int = 2
    launcher: Launcher = "plain"
    deadline: float = 120
    preload: bool = False
    nodes: int = 1
    command: str | None = None
    # For a command: the source of each path in the container, and when it has done enough.
    mounts: Mapping[str, str | None] = field(default_factory=dict, hash=False)
    steps: int | None = None

    def __post_init__(self) -> None:
        self._check_command()
        valid = isinstance(self.script, str) and self.script.endswith(".py")
        checks.require(valid, "script", self.script, "the path of a .py file, as a string")
        checks.require(checks.count(self.ranks, "ranks") is not None, "ranks", None, "a number")
        valid = type(self.nodes) is int and 1 <= self.nodes <= MOST_NODES
        checks.require(valid, "nodes", self.nodes, f"a whole number from 1 to {MOST_NODES}")
        checks.choice(self.launcher, "launcher", get_args(Launcher))
        valid = type(self.deadline) in (int, float) and 0 < self.deadline < 1e6
        checks.require(valid, "deadline", self.deadline, "a positive number of seconds")
        checks.flag(self.preload, "preload")
        valid = not self.preload or self.launcher == "plain"
        checks.require(valid, "launcher", self.launcher, "'plain' with preload=True")

    def _check_command(self) -> None:
        if self.command is None:
            valid = not self.mounts and self.steps is None
            checks.require(valid, "command", None, "given, with mounts or steps")
            return
        valid = isinstance(self.command, str) and self.command.strip() != ""
        checks.require(valid, "command", self.command, "a line for the shell")
        valid = (self.script, self.launcher, self.preload) == (Workload.script, "plain", False)
        checks.require(valid, "command", self.command, "without a script, launcher or preload")
        checks.count(self.steps, "steps")
        for target in checks.mapping(self.mounts, "mounts", str | None):
            checks.require(target.startswith("/"), "mounts", target, "keyed by absolute paths")


@dataclass(frozen=True)
class Production:
    """How the gate runs the workload: healthy, at any number of ranks, under the user's profile."""

    conditions: Conditions = field(default_factory=Conditions)
    _: KW_ONLY
    needs: Sequence[str] | None = None
    demand: bool = False
    exercises: str = ""

    def __post_init__(self) -> None:
        valid = isinstance(self.conditions, Conditions)
        checks.require(valid, "conditions", self.conditions, "a Conditions")
        limits = sorted(required_limits(self.conditions).named().keys() - {"hide_yama"})
        checks.require(not limits, "production's limits", limits, "empty: the job file sets them")
        launch = sorted(launch_of(self.conditions).named().keys() - {"launcher"})
        checks.require(not launch, "production's launch", launch, "empty: the gate sets it")
        since = sorted(least_versions(self.conditions))
        checks.require(not since, "production's since", since, "empty: it runs on every version")
        check_nodes(self.conditions, nodes=1, ranks=1, launcher="plain")
        _check_needs(self.needs or ())
        checks.flag(self.demand, "demand")
        checks.require(isinstance(self.exercises, str), "exercises", self.exercises, "a string")


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """docs/reference/scenario-api.md describes each argument."""

    id: str
    title: str
    mechanism: str = ""
    confirm: str = ""
    caveat: str = ""
    layer: Layer = "other"
    sources: Sequence[Source] = ()
    trigger: Trigger = "inferred"
    stand_in: str | None = None
    needs: Sequence[str] = ()
    workload: Workload = Workload()
    control: Conditions = field(default_factory=Conditions)
    fault: Conditions
    symptom: Symptom
    clues: Sequence[str | tuple[str, ...]] = ()
    unmask: Mapping[str, str] = field(default_factory=dict)
    fixes: Mapping[str, Conditions]
    myths: Mapping[str, Conditions] = field(default_factory=dict)
    production: Production | None = None
    explains: Sequence[str] = ()
    cpu_only: bool = False

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            value = getattr(self, name)
            checks.require(isinstance(value, kind), name, value, f"a {kind.__name__}")
        check_id(self.id, "id")
        checks.choice(self.trigger, "trigger", get_args(Trigger))
        checks.choice(self.layer, "layer", get_args(Layer))
        checks.listed(self.sources, "sources", Source)
        _check_clues(self)
        _check_needs(self.needs)
        if self.production is not None:
            valid = isinstance(self.production, Production)
            checks.require(valid, "production", self.production, "a Production")
        checks.mapping(self.unmask, "unmask", str)
        for group, remedies, other in (("fixes", self.fixes, Myth), ("myths", self.myths, Fix)):
            for name in checks.mapping(remedies, group, Conditions):
                checks.require(bool(_NAME.fullmatch(name)), f"a name in {group}", name, _NAME_RULE)
            strays = [name for name, remedy in remedies.items() if isinstance(remedy, other)]
            checks.require(not strays, group, strays, f"without a {other.__name__}")
        aborts = [name for name, fix in self.fixes.items() if failure_of(fix)]
        rule = "without fails_with where the symptom is a Crash, which would prove them unchanged"
        checks.require(not (aborts and isinstance(self.symptom, Crash)), "fixes", aborts, rule)
        valid = bool(self.fixes or self.workload.command)
        checks.require(valid, "fixes", self.fixes, "a dict with at least one fix")
        checks.listed(self.explains, "explains", str)
        checks.flag(self.cpu_only, "cpu_only")
        faulty = required_limits(overlay(self.control, self.fault))
        cancelled = set(faulty.deny_syscalls or ()) - set(faulty.denied_syscalls)
        rule = "in force, which it is not with SYS_PTRACE or with seccomp=False"
        checks.require(not cancelled, "the fault's deny_syscalls", sorted(cancelled), rule)
        checks.require(
            not is_relative(self.control), "the control's memory", "ControlPeak", "a plain size"
        )
        evidence = evidence_of(self.symptom)
        valid = self.workload.nodes > 1 or evidence not in get_args(NodeEvidence)
        checks.require(valid, "evidence", evidence, "in a scenario with Workload(nodes=2) or more")
        self._check_launches()

    def _check_launches(self) -> None:
        remedies = [*self.fixes.values(), *self.myths.values()]
        for layers in ([], [self.fault], *([self.fault, remedy] for remedy in remedies)):
            launch = launch_of(case := overlay(self.control, *layers))
            launcher, nodes = launch.launcher or self.workload.launcher, self.workload.nodes
            is_command = self.workload.command is not None
            valid = not (is_command and launch.named())
            checks.require(valid, "a case's launch", launch.named(), "empty for a command")
            valid = not (is_command and edits_of(case))
            checks.require(valid, "a case's edits", edits_of(case), "empty for a command")
            ranks = nodes if is_command else launch.ranks or self.workload.ranks
            check_nodes(case, nodes, ranks, launcher)
            # A remedy may leave mpirun for another launcher, and the fault's choices behind.
            own = launch_of(layers[-1] if layers else self.control)
            rule = "'mpirun' in a case that names allow_root, oversubscribe or slots"
            valid = launcher == "mpirun" or not own.is_for_open_mpi
            checks.require(valid, "launcher", launcher, rule)
            rule = "'torchrun' in a case that names restarts or min_nodes"
            valid = launcher == "torchrun" or not own.is_for_torchrun
            checks.require(valid, "launcher", launcher, rule)

    @property
    def has_control(self) -> bool:
        """A command whose fault is in its own code, and has no fix yet, has no healthy form."""
        return bool(self.fixes)

    @property
    def fidelity(self) -> Literal["exact", "stand-in"]:
        return "stand-in" if self.stand_in else "exact"


class Clue(NamedTuple):
    """It holds for a log that has each pattern of `present` somewhere, and none of `absent`."""

    present: tuple[str, ...]
    absent: tuple[str, ...]


def check_id(value: str, name: str) -> None:
    checks.require(bool(_NAME.fullmatch(value)), name, value, _NAME_RULE)


def clues_of(scenario: Scenario) -> list[Clue]:
    groups = [(clue,) if isinstance(clue, str) else clue for clue in scenario.clues]
    return [
        Clue(
            tuple(text for text in group if not text.startswith("!")),
            tuple(text[1:] for text in group if text.startswith("!")),
        )
        for group in groups
    ]


def weak_patterns(scenario: Scenario, holding: Sequence[Clue] = ()) -> set[str]:
    """A symptom's pattern that is also in a clue proves the failure only in our own run.

    In any other log it needs the rest of that clue, and is a mere clue if there is no rest.
    `holding` are the clues that the log is known to bear out.
    """
    borne_out = (clue for clue in holding if clue.present[1:] or clue.absent)
    listed = {text for clue in clues_of(scenario) for text in clue.present}
    return listed.difference(*(clue.present for clue in borne_out))


def _check_clues(scenario: Scenario) -> None:
    clues, rule = scenario.clues, "a list of patterns, and of tuples of patterns"
    checks.require(isinstance(clues, list | tuple), "clues", clues, rule)
    parts = (part for clue in clues for part in (clue if isinstance(clue, tuple) else [clue]))
    checks.require(all(isinstance(part, str) for part in parts), "clues", clues, rule)
    for clue, (present, absent) in zip(clues, clues_of(scenario), strict=True):
        checks.require(bool(present), "a clue", clue, "one with a pattern that has no leading !")
        for pattern in (*present, *absent):
            compile_pattern(pattern)


def _check_needs(needs: Sequence[str]) -> None:
    for need in checks.listed(needs, "needs", str):
        checks.require(need.isidentifier(), "needs", need, "a top-level module or a feature")


_KINDS: dict[str, type] = {
    "id": str,
    "title": str,
    "confirm": str,
    "caveat": str,
    "workload": Workload,
    "control": Conditions,
    "fault": Conditions,
    "symptom": Symptom,
    "unmask": Mapping,
    "fixes": Mapping,
    "myths": Mapping,
}
