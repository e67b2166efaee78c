"""What probing found in a target."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class BakedSetting:
    """A setting of Open MPI or UCX in the target's ENV, or in the file that `place` names.

    `read` is whether ompi_info or ucx_info knows of it, and null where they cannot tell. Its
    value is not kept, since Open MPI's settings can carry any variable, and so a secret.
    """

    name: str
    place: str
    read: bool | None


@dataclass(frozen=True, kw_only=True)
class Facts:
    # Empty if the target has no Python that the supervisor can run on.
    python: str
    host_swap: int = 0
    host_ptrace_scope: int = 0
    # What a container gets that names none.
    shm: int | None = None
    denied_syscalls: Sequence[str] = ()
    interfaces: Sequence[str] = ()
    ulimits: Mapping[str, Sequence[int]] = field(default_factory=dict)
    # Each account's (uid, gid), and each group's gid.
    users: Mapping[str, Sequence[int]] = field(default_factory=dict)
    groups: Mapping[str, int] = field(default_factory=dict)
    # Each account's supplementary groups, as (name, gid).
    memberships: Sequence[tuple[str, int]] = ()
    user_base: str = ""
    mpirun: str | None = None
    features: frozenset[str] = frozenset()
    # Those of the names `python` and `python3` that do not lead to this environment.
    astray: Sequence[str] = ()
    # Whether `python` may be another program than this one.
    has_another_python: bool = True
    has_certificates: bool = False
    # Whether HTTP to localhost would be sent to a proxy.
    proxies_itself: bool = False
    # The modules of those that start ranks in a way of their own.
    frameworks: Sequence[str] = ()
    # The plug-ins by which Open MPI's own layer, ob1, can move data, and two of its settings.
    btls: Sequence[str] = ()
    btl_choice: str = ""
    pml_choice: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    # The target's own value of each setting that a scenario can unmask.
    settings: Mapping[str, str] = field(default_factory=dict)
    baked: Sequence[BakedSetting] = ()

    def lacking(self, needs: Iterable[str]) -> list[str]:
        if not self.python:
            return ["Python 3.6 or later"]
        return [need for need in needs if need not in self.features]

    def is_before(self, library: str, version: str) -> bool:
        """False where the library's version is not known."""
        found = re.match(r"\d+(\.\d+)*", self.versions.get(library, ""))
        return found is not None and _numbers(found[0]) < _numbers(version)

    def ids_of(self, user: str) -> tuple[int, int] | None:
        """USER[:GROUP] as Docker reads it: a bare user gets its account's group, or else 0."""
        name, _, group = user.partition(":")
        uid = int(name) if name.isdecimal() else self.users.get(name, [None])[0]
        if uid is None:
            return None
        if not group:
            return uid, next((gid for known, gid in self.users.values() if known == uid), 0)
        gid = int(group) if group.isdecimal() else self.groups.get(group)
        return None if gid is None else (uid, gid)

    def workarounds(self, defaults: Mapping[str, str]) -> list[str]:
        return [
            f"{name}={self.settings[name]}"
            for name, default in defaults.items()
            if self.settings.get(name, default) != default
        ]


def _numbers(version: str) -> list[int]:
    return [*map(int, version.split(".")), 0, 0][:3]
