"""What one of a scenario's fixes means for the user's own job."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.core.limits import Limits
from harness.core.sizes import GIB, MIB, format_size
from harness.gate.remedies import as_change
from harness.profiles import examples
from harness.profiles.profile import Change, Edit, Inexpressible
from harness.scenario import conditions as declared
from harness.scenario.conditions import Conditions
from harness.scenario.declaration import Scenario

# A snippet needs a number, and a limit that is relative to the control's memory has none.
_EXAMPLE_MEMORY = 16 * GIB
_NO_SNIPPET = {
    "swap": "swap",
    "oom_killer": "the OOM killer",
    "cap_drop": "dropped capabilities",
    "deny_syscalls": "a filter of your own",
    "read_only": "a read-only root",
    "hide_yama": "Yama, which is a setting of the host",
}


@dataclass(frozen=True)
class Advice:
    change: Change
    edits: tuple[Edit, ...]
    # Sentences: what the platform cannot say, what is not its business, whose sizes these are.
    notes: tuple[str, ...]


def advise(scenario: Scenario, fix: Conditions, platform: str | None) -> Advice:
    limits = declared.required_limits(fix)
    change = _change(scenario, fix, limits)
    elsewhere = [*_elsewhere(scenario, fix, limits, change)]
    if platform is None:
        return Advice(change, (), (*elsewhere, *_caveats(fix, change, in_snippet=False)))
    elsewhere += [
        f"There is no snippet for {what}." for key, what in _NO_SNIPPET.items() if _has(limits, key)
    ]
    try:
        edits = examples.edits_for(platform, change)
        edits += [examples.no_filter(platform)] if limits.seccomp is False else []
        edits += [examples.gpus(platform, limits.gpus)] if limits.gpus else []
    except Inexpressible as refusal:
        return Advice(change, (), (f"This platform cannot express it: {refusal}.", *elsewhere))
    return Advice(change, tuple(edits), (*elsewhere, *_caveats(fix, change, in_snippet=True)))


def _has(limits: Limits, name: str) -> bool:
    """Of the limits that are off or empty, the rest are the default or part of a `Change`."""
    return (
        name in limits.named()
        if name in ("oom_killer", "cap_drop")
        else bool(getattr(limits, name))
    )


def _change(scenario: Scenario, fix: Conditions, limits: Limits) -> Change:
    faulty = declared.required_limits(declared.overlay(scenario.control, scenario.fault))
    return replace(
        as_change(fix),
        shm=_whole(limits.shm),
        memory=_EXAMPLE_MEMORY if declared.is_relative(fix) else _whole(limits.memory),
        pids=limits.pids,
        cpus=limits.cpus,
        writable_tmp=bool(limits.tmp and not faulty.tmp),
    )


def _whole(size: int | None) -> int | None:
    return size and -(-size // MIB) * MIB


def _elsewhere(
    scenario: Scenario, fix: Conditions, limits: Limits, change: Change
) -> Iterator[str]:
    if declared.named_arguments(fix):
        yield "This is a change to the training code: the workload shows how."
    if declared.launch_of(fix).named():
        yield "This is a change to the command that starts the ranks."
    if declared.network_of(fix) or declared.single_nodes(fix):
        yield "This is a change to the nodes or to their network, with your own names and numbers."
    if limits.tmp and not change.writable_tmp:
        yield "/tmp stands for the disk or volume that your job fills: give that one more room."
    denied = declared.required_limits(scenario.fault).deny_syscalls or ()
    if change.default_filter and (calls := " and ".join(denied)):
        yield f"If it is an old engine's own filter that denies {calls}, upgrade the engine."


def _caveats(fix: Conditions, change: Change, *, in_snippet: bool) -> Iterator[str]:
    for name, size in (("shm", change.shm), ("memory", change.memory)):
        if not size:
            continue
        whose = f"{format_size(size)} suits this scenario's workload, not your job"
        if name == "memory" and declared.is_relative(fix):
            whose = f"{format_size(size)} is only an example" if in_snippet else "Jobs differ"
        yield f"{whose}. Measure yours: ddp-harness size {name} --target IMAGE --command CMD"
    if change.pids or change.cpus or change.ulimits:
        yield "That number suits this scenario's workload. Your job may need more."
