"""What a case changes about the way its ranks are started."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from harness.core import checks

Launcher = Literal["plain", "torchrun", "mpirun", "none"]

_NEEDS = {"torchrun": ["torch", "torchrun"], "mpirun": ["mpi"]}


@dataclass(frozen=True, kw_only=True)
class Launch:
    """None leaves a choice to the workload's declaration, or to the harness."""

    launcher: Launcher | None = None
    ranks: int | None = None
    allow_root: bool | None = None
    oversubscribe: bool | None = None
    slots: int | None = None
    restarts: int | None = None
    min_nodes: int | None = None

    def __post_init__(self) -> None:
        if self.launcher is not None:
            checks.choice(self.launcher, "launcher", get_args(Launcher))
        checks.count(self.ranks, "ranks")
        checks.flag(self.allow_root, "allow_root")
        checks.flag(self.oversubscribe, "oversubscribe")
        checks.count(self.slots, "slots")
        checks.count(self.restarts, "restarts", least=0)
        checks.count(self.min_nodes, "min_nodes")

    def named(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def overlaid(self, layer: "Launch") -> "Launch":
        return replace(self, **changes) if (changes := layer.named()) else self

    def needs(self, default: Launcher) -> list[str]:
        launcher = self.launcher or default
        if launcher == "mpirun" and self.is_for_open_mpi:
            return ["mpi", "openmpi"]
        return _NEEDS.get(launcher, [])

    @property
    def is_for_open_mpi(self) -> bool:
        return bool(self.named().keys() & {"allow_root", "oversubscribe", "slots"})

    @property
    def is_for_torchrun(self) -> bool:
        return bool(self.named().keys() & {"restarts", "min_nodes"})
