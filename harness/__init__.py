"""The API for declaring a scenario. Workloads use `harness.inside.job`, `.mpi` and `.toy`.

Every other module is private and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.model.conditions import Conditions, ControlPeak
    from harness.model.scenario import Production, Scenario, Source, Workload
    from harness.model.symptom import Crash, Hang, Noise, WrongResult

__version__ = "0.1.0"

__all__ = [
    "Conditions",
    "ControlPeak",
    "Crash",
    "Hang",
    "Noise",
    "Production",
    "Scenario",
    "Source",
    "Workload",
    "WrongResult",
]


def __getattr__(name: str) -> object:
    """Imports on first use, since pytest loads this package into every project."""
    if name not in __all__:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    modules = [import_module(f"harness.model.{m}") for m in ("conditions", "scenario", "symptom")]
    globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return globals()[name]
