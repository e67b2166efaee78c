"""The system-call filter of every run, in the form that both runc and Docker read."""

from functools import cache
from typing import Any

from harness.core.limits import PTRACE_SYSCALLS, Limits
from harness.host import paths

_EPERM, _ENOSYS = 1, 38
_NAMESPACE_FLAGS = 0x7E020000  # every CLONE_NEW* flag that clone(2) takes
_AF_NETLINK, _NETLINK_RDMA = 16, 20
_SOCKET_FAMILIES = (1, 2, 10, 17)  # unix, inet, inet6, packet
_PERSONALITIES = (0, 8, 0x20000, 0x20008, 0xFFFFFFFF)  # Linux, 32-bit, uname 2.6, both, a query


def syscall_filter(limits: Limits) -> dict[str, Any]:
    allowed = set(_always_allowed())
    if "SYS_PTRACE" in limits.capabilities:
        allowed |= set(PTRACE_SYSCALLS)
    if "SYS_NICE" in limits.capabilities:
        allowed |= {"get_mempolicy", "mbind", "set_mempolicy", "set_mempolicy_home_node"}
    if "SYS_CHROOT" in limits.capabilities:
        allowed.add("chroot")
    rules = [
        {"names": sorted(allowed - set(limits.denied_syscalls)), "action": "SCMP_ACT_ALLOW"},
        _allow_if("clone", _argument(0, "MASKED_EQ", _NAMESPACE_FLAGS)),
        *(_allow_if("personality", _argument(0, "EQ", value)) for value in _PERSONALITIES),
        *(_allow_if("socket", _argument(0, "EQ", family)) for family in _SOCKET_FAMILIES),
        # An RDMA netlink socket would load a module into the host's kernel. It also tells
        # libibverbs how that kernel forks, on which no verdict should depend.
        _allow_if("socket", _argument(0, "EQ", _AF_NETLINK), _argument(2, "NE", _NETLINK_RDMA)),
    ]
    # A filter cannot inspect clone3's flags. ENOSYS makes glibc fall back on clone.
    errno = _EPERM if "clone3" in limits.denied_syscalls else _ENOSYS
    rules.append({"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": errno})
    return {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": rules}


@cache
def _always_allowed() -> list[str]:
    text = (paths.bundled("containers") / "allowed-syscalls.txt").read_text()
    return [name for line in text.splitlines() for name in line.partition("#")[0].split()]


def _allow_if(name: str, *arguments: dict[str, Any]) -> dict[str, Any]:
    return {"names": [name], "action": "SCMP_ACT_ALLOW", "args": list(arguments)}


def _argument(index: int, comparison: str, value: int) -> dict[str, Any]:
    return {"index": index, "op": f"SCMP_CMP_{comparison}", "value": value}
