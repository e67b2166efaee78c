"""What probing found in a target."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Facts:
    # Empty if the target has no Python that the supervisor can run on.
    python: str
    host_swap: int = 0
    host_ptrace_scope: int = 0
    user_base: str = ""
    mpirun: str | None = None
    features: frozenset[str] = frozenset()
    versions: Mapping[str, str] = field(default_factory=dict)
    # The target's own value of each setting that a scenario can unmask.
    settings: Mapping[str, str] = field(default_factory=dict)

    def lacking(self, needs: Iterable[str]) -> list[str]:
        if not self.python:
            return ["Python 3.6 or later"]
        return [need for need in needs if need not in self.features]

    def workarounds(self, defaults: Mapping[str, str]) -> list[str]:
        return [
            f"{name}={self.settings[name]}"
            for name, default in defaults.items()
            if self.settings.get(name, default) != default
        ]
