"""What a custom system-call filter does to the calls that a run can deny."""

from collections.abc import Collection

from harness.core.errors import InputError
from harness.inside.kernel import SYSCALLS
from harness.profiles.tree import Node

_PERMITTING = ("SCMP_ACT_ALLOW", "SCMP_ACT_LOG")
_ENOSYS = "38"


def denied_calls(filter_: Node, capabilities: Collection[str]) -> tuple[str, ...]:
    if not filter_["defaultAction"]:
        raise InputError("it has no defaultAction", "Name a seccomp profile.")
    held = {f"CAP_{name}" for name in capabilities}
    rules = [rule for rule in filter_["syscalls"].items if _applies(rule, held)]
    actions: dict[str, list[tuple[str, str]]] = {call: [] for call in SYSCALLS}
    for rule in rules:
        # A rule on arguments lets some uses through, so it never denies the call outright.
        action = _PERMITTING[0] if rule["args"].items else rule["action"].text
        for name in {rule["name"].text, *_texts(rule["names"])} & set(actions):
            actions[name].append((action, rule["errnoRet"].text))
    default = (filter_["defaultAction"].text, filter_["defaultErrnoRet"].text)
    return tuple(
        call
        for call in SYSCALLS
        if all(_denies(call, *action) for action in actions[call] or [default])
    )


def _denies(call: str, action: str, errno: str) -> bool:
    # With ENOSYS a library falls back as it would on an old kernel; with EPERM it stops.
    # The calls between processes are the exception: their users fail on either.
    falls_back = errno == _ENOSYS and not call.startswith(("process_vm_", "ptrace"))
    return action not in _PERMITTING and not falls_back


def _applies(rule: Node, held: set[str]) -> bool:
    includes, excludes = rule["includes"], rule["excludes"]
    arches = _texts(includes["arches"])
    return (
        _texts(includes["caps"]) <= held
        and not _texts(excludes["caps"]) & held
        and (not arches or "amd64" in arches)
        and "amd64" not in _texts(excludes["arches"])
        and not excludes["minKernel"]
    )


def _texts(node: Node) -> set[str]:
    return {item.text for item in node.items}
