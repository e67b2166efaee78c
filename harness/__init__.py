"""The API for declaring a scenario. Workloads use `harness.inside.job`, `.mpi` and `.toy`.

Every other module is private and may change in any release.
"""

from harness.model.conditions import Conditions, ControlPeak
from harness.model.scenario import Scenario, Source, Workload
from harness.model.symptom import Crash, Hang, Noise, WrongResult

__all__ = [
    "Conditions",
    "ControlPeak",
    "Crash",
    "Hang",
    "Noise",
    "Scenario",
    "Source",
    "Workload",
    "WrongResult",
]
