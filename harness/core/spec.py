"""The exact specification of one run. Equal specifications are the same run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase

from harness.core.limits import Limits

# What a target says about a cluster and its network is wrong for one container that has neither.
CLUSTER_SETTINGS = (
    "RANK",
    "LOCAL_RANK",
    "WORLD_SIZE",
    "LOCAL_WORLD_SIZE",
    "MASTER_ADDR",
    "MASTER_PORT",
    "PET_*",
    "*_SOCKET_IFNAME",
    "OMPI_MCA_*_tcp_if_*",
    "UCX_NET_DEVICES",
)


def is_cluster_setting(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in CLUSTER_SETTINGS)


@dataclass(frozen=True, kw_only=True)
class Spec:
    target: str
    runtime: str
    limits: Limits
    safety_caps: tuple[str, ...] = ()
    command: tuple[str, ...]
    # Patterns of the variables that are taken out of the target's, before `env` is added.
    unset: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    # Variables for a target that has no value of its own for them.
    default_env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    # How many must report. With 0 it is the user's command, run in the image's working folder.
    ranks: int = 1
    deadline: float
    # It is ended sooner once it has stood still for this many seconds.
    patience: float | None = None
    repeat: int = 0
    # The interpreter that runs the supervisor.
    python: str = "python3"

    @property
    def digest(self) -> str:
        text = json.dumps(asdict(self), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]
