"""What a runtime imposes on one container."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from harness.core.sizes import GIB, MIB

# Docker's defaults less MKNOD: a rootless container has no device cgroup to contain it.
DEFAULT_CAPABILITIES = frozenset(
    {"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE"}
    | {"NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"}
)
# Those that training jobs ask for. The rest (SYS_ADMIN, say) amount to privileged mode.
ADDABLE_CAPABILITIES = DEFAULT_CAPABILITIES | {"IPC_LOCK", "SYS_NICE", "SYS_PTRACE", "SYS_RESOURCE"}

# The limits that a process can impose on itself, as long as they only take something away.
SELF_IMPOSED = ("ulimits", "deny_syscalls", "fixed_filter", "cores")

UNLIMITED = -1
NOBODY = (65534, 65534)
USUAL_STACK = 8 * MIB
CPU_PERIOD_MICROSECONDS = 100_000


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Sizes are bytes. None means that the limit is not named."""

    shm: int | None = None
    tmp: int | None = None
    tmp_noexec: bool | None = None
    memory: int | None = None
    swap: int | None = None
    oom_killer: bool | None = None
    pids: int | None = None
    cpus: float | None = None
    # How many CPUs it may be scheduled on, for a runtime that has no quota.
    cores: int | None = None
    ulimits: Mapping[str, tuple[int, int]] | None = None
    cap_add: tuple[str, ...] | None = None
    cap_drop: tuple[str, ...] | None = None
    deny_syscalls: tuple[str, ...] | None = None
    # The denials are a custom filter's, which no capability changes.
    fixed_filter: bool | None = None
    seccomp: bool | None = None
    hide_yama: bool | None = None
    user: tuple[int, int] | None = None
    # Supplementary, beside the user's own.
    groups: tuple[int, ...] | None = None
    read_only: bool | None = None
    gpus: int | None = None

    def named(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def overlaid(self, other: "Limits") -> "Limits":
        changes = other.named()
        if self.ulimits and other.ulimits:
            changes["ulimits"] = {**self.ulimits, **other.ulimits}
        return replace(self, **changes) if changes else self

    @property
    def capabilities(self) -> list[str]:
        kept = DEFAULT_CAPABILITIES - set(self.cap_drop or ())
        return sorted(kept | set(self.cap_add or ()))

    @property
    def denied_syscalls(self) -> list[str]:
        """The named calls that end up denied.

        Docker builds its filter anew for a container with SYS_PTRACE, with these calls allowed.
        """
        if self.seccomp is False:
            return []
        reopened = "SYS_PTRACE" in self.capabilities and not self.fixed_filter
        denied = self.deny_syscalls or ()
        return [name for name in denied if not (reopened and name in PTRACE_SYSCALLS)]

    @property
    def cpu_quota(self) -> int | None:
        return None if self.cpus is None else round(self.cpus * CPU_PERIOD_MICROSECONDS)

    @property
    def memory_and_swap(self) -> int | None:
        """The sum that the OCI specification and Docker call "swap"."""
        return None if self.memory is None or self.swap is None else self.memory + self.swap


SAFETY_CAPS = Limits(memory=8 * GIB, swap=0, pids=2048)


def format_ulimit(bounds: tuple[int, int]) -> str:
    return ":".join(dict.fromkeys("unlimited" if b == UNLIMITED else str(b) for b in bounds))


PTRACE_SYSCALLS = (
    "kcmp",
    "pidfd_getfd",
    "process_madvise",
    "process_vm_readv",
    "process_vm_writev",
    "ptrace",
)
