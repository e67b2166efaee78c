"""The limits, launch, network, variables and arguments by which one case differs from another."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.core import checks
from harness.core.errors import InputError
from harness.core.launch import Launch, Launcher
from harness.core.limits import ADDABLE_CAPABILITIES, DEFAULT_CAPABILITIES, UNLIMITED, Limits
from harness.core.sizes import MIB, Size, format_size, parse_size
from harness.core.spec import Strike
from harness.inside.kernel import SYSCALLS, ULIMITS
from harness.scenario.network import network_settings, strike_of

# Less than this and the supervisor itself cannot start.
SMALLEST_MEMORY = 16 * MIB
_VERSIONED = ("mpi4py", "mpich", "openmpi", "python", "torch", "ucx")


class ControlPeak:
    """A memory limit relative to what the control run used on the target under test."""

    def __init__(self, *, plus: Size = 0, minus: Size = 0) -> None:
        self._offset = parse_size(plus, "plus") - parse_size(minus, "minus")

    def __repr__(self) -> str:
        return f"ControlPeak({'minus' if self._offset < 0 else 'plus'}={abs(self._offset)})"

    def _resolve(self, peak: int) -> int:
        size = (peak + self._offset) // MIB * MIB
        if size < SMALLEST_MEMORY:
            raise InputError(
                f"the control used {format_size(peak)}, which leaves no room for "
                f"ControlPeak(minus='{-self._offset // MIB}m')",
                "Subtract less, or make the workload hold more.",
            )
        return size


class Conditions:
    """A limit that is named here is required: a host that cannot impose it runs nothing weaker.

    docs/reference/scenario-api.md describes each argument.
    """

    def __init__(
        self,
        *,
        shm: Size | None = None,
        tmp: Size | None = None,
        memory: Size | ControlPeak | None = None,
        swap: Size | None = None,
        oom_killer: bool | None = None,
        pids: int | None = None,
        cpus: float | None = None,
        ulimits: Mapping[str, int | tuple[int, int]] | None = None,
        cap_add: Sequence[str] | None = None,
        cap_drop: Sequence[str] | None = None,
        deny_syscalls: Sequence[str] | None = None,
        seccomp: bool | None = None,
        hide_yama: bool | None = None,
        user: int | str | None = None,
        read_only: bool | None = None,
        gpus: int | None = None,
        launcher: Launcher | None = None,
        ranks: int | None = None,
        allow_root: bool | None = None,
        oversubscribe: bool | None = None,
        slots: int | None = None,
        restarts: int | None = None,
        min_nodes: int | None = None,
        since: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        args: Mapping[str, str | int | float | bool] | None = None,
        edits: Mapping[str, str] | None = None,
        hosts: Mapping[str, str] | None = None,
        interfaces: Mapping[str, str] | None = None,
        mtu: int | None = None,
        switch_mtu: int | None = None,
        open_ports: Sequence[int | range] | None = None,
        ephemeral_ports: range | None = None,
        on: Mapping[int, "Conditions"] | None = None,
        target: str | None = None,
        kill_at: str | None = None,
        freeze_at: str | None = None,
        cut_off_at: str | None = None,
    ) -> None:
        self._relative_memory = memory if isinstance(memory, ControlPeak) else None
        absolute = None if isinstance(memory, ControlPeak) else memory
        self._limits = Limits(
            shm=_size(shm, "shm", 4096),
            tmp=_size(tmp, "tmp", 4096),
            memory=_size(absolute, "memory", SMALLEST_MEMORY),
            swap=_size(swap, "swap", 0),
            oom_killer=checks.flag(oom_killer, "oom_killer"),
            pids=checks.count(pids, "pids", least=2),
            cpus=_cpus(cpus),
            ulimits=_ulimits(ulimits),
            cap_add=_capabilities(cap_add, "cap_add", ADDABLE_CAPABILITIES),
            cap_drop=_capabilities(cap_drop, "cap_drop", DEFAULT_CAPABILITIES),
            deny_syscalls=_syscalls(deny_syscalls),
            seccomp=checks.flag(seccomp, "seccomp"),
            hide_yama=checks.flag(hide_yama, "hide_yama"),
            user=_user(user),
            read_only=checks.flag(read_only, "read_only"),
            gpus=checks.count(gpus, "gpus", least=0),
        )
        self._launch = Launch(
            launcher=launcher,
            ranks=ranks,
            allow_root=allow_root,
            oversubscribe=oversubscribe,
            slots=slots,
            restarts=restarts,
            min_nodes=min_nodes,
        )
        self._patience: float | None = None
        self._since = checks.mapping(since, "since", str)
        for name, version in self._since.items():
            checks.choice(name, "library", _VERSIONED)
            checks.require(bool(re.fullmatch(r"\d+(\.\d+)*", version)), "since", since, "versions")
        self._env = checks.mapping(env, "env", str)
        for name, value in self._env.items():
            valid = "=" not in name and "\0" not in name + value
            checks.require(valid, "env", env, "a dict of variables' names and their values")
        self._args = checks.mapping(args, "args", str | int | float)
        self._edits = checks.mapping(edits, "edits", str)
        self._network = network_settings(
            hosts, interfaces, mtu, switch_mtu, open_ports, ephemeral_ports
        )
        self._strike = strike_of({"kill": kill_at, "freeze": freeze_at, "cut-off": cut_off_at})
        valid = target is None or (isinstance(target, str) and target != "")
        checks.require(valid, "target", target, "a target's name, such as 'stack:latest'")
        self._target = target
        self._on = _single_nodes(on)

    def __repr__(self) -> str:
        others: dict[str, object]
        others = {"memory": self._relative_memory, "env": self._env, "args": self._args}
        others.update(edits=self._edits, on=self._on, target=self._target, strike=self._strike)
        named = {**self._limits.named(), **self._launch.named(), **self._network}
        named.update((key, value) for key, value in others.items() if value)
        return f"Conditions({', '.join(f'{key}={value!r}' for key, value in named.items())})"


# Functions rather than methods, so that Conditions has no public surface beyond its arguments.


def overlay(base: Conditions, *layers: Conditions) -> Conditions:
    merged = copy.copy(base)
    for layer in layers:
        merged._limits = merged._limits.overlaid(layer._limits)
        merged._launch = merged._launch.overlaid(layer._launch)
        merged._since = {**merged._since, **layer._since}
        merged._env = {**merged._env, **layer._env}
        merged._args = {**merged._args, **layer._args}
        merged._edits = {**merged._edits, **layer._edits}
        if layer._relative_memory or layer._limits.memory:
            merged._relative_memory = layer._relative_memory
        merged._network = _merged_network(merged._network, layer._network)
        merged._strike = layer._strike or merged._strike
        merged._target = layer._target or merged._target
        # What a later layer says of all nodes outweighs what an earlier one said of a single one.
        on = {node: overlay(own, _of_all_nodes(layer)) for node, own in merged._on.items()}
        for node, own in layer._on.items():
            on[node] = overlay(on.get(node, Conditions()), own)
        merged._on = on
    return merged


def per_node(conditions: Conditions, nodes: int) -> list[Conditions]:
    """All that holds on each node."""
    common, own = _of_all_nodes(conditions), conditions._on
    return [overlay(common, own[node]) if node in own else common for node in range(nodes)]


def single_nodes(conditions: Conditions) -> dict[int, Conditions]:
    return dict(conditions._on)


def network_of(conditions: Conditions) -> dict[str, Any]:
    """The fields of a `Network` that it names."""
    return dict(conditions._network)


def strike_on(conditions: Conditions) -> Strike | None:
    return conditions._strike


def target_of(conditions: Conditions) -> str | None:
    return conditions._target


def with_patience(conditions: Conditions, seconds: float | None) -> Conditions:
    """For a case that is expected to hang, and may be ended once it has stood still this long."""
    watched = copy.copy(conditions)
    watched._patience = seconds
    return watched


def patience(conditions: Conditions) -> float | None:
    return conditions._patience


def least_versions(conditions: Conditions) -> dict[str, str]:
    return dict(conditions._since)


def launch_of(conditions: Conditions) -> Launch:
    return conditions._launch


def is_relative(conditions: Conditions) -> bool:
    return any(one._relative_memory for one in (conditions, *conditions._on.values()))


def memory_offset(conditions: Conditions) -> int | None:
    return conditions._relative_memory._offset if conditions._relative_memory else None


def required_limits(conditions: Conditions, control_peak: int | None = None) -> Limits:
    """Without `control_peak` a relative size is a placeholder, for asking what a host can do."""
    limits = conditions._limits
    if relative := conditions._relative_memory:
        size = SMALLEST_MEMORY if control_peak is None else relative._resolve(control_peak)
        limits = replace(limits, memory=size)
    if limits.memory is not None and limits.swap is None:
        limits = replace(limits, swap=0)
    return limits


def environment(conditions: Conditions) -> dict[str, str]:
    return dict(conditions._env)


def named_arguments(conditions: Conditions) -> dict[str, str | int | float]:
    return dict(conditions._args)


def edits_of(conditions: Conditions) -> dict[str, str]:
    return dict(conditions._edits)


def arguments(conditions: Conditions) -> list[str]:
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in sorted(conditions._args.items())
        if value is not False
    ]


def describe(conditions: Conditions) -> str:
    """A fix's variables and capabilities. Its sizes and arguments suit only the workload."""
    limits = conditions._limits
    words = [f"{name}={value}" for name, value in conditions._env.items()]
    words += [f"the capability {name}" for name in limits.cap_add or ()]
    return "" if conditions._args or conditions._edits else " and ".join(words)


def _of_all_nodes(conditions: Conditions) -> Conditions:
    common = copy.copy(conditions)
    common._on = {}
    return common


def _merged_network(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    tables = base.keys() & layer.keys() & {"hosts", "interfaces"}
    return {**base, **layer, **{name: {**base[name], **layer[name]} for name in tables}}


def _single_nodes(on: Mapping[int, Conditions] | None) -> dict[int, Conditions]:
    valid = on is None or (
        isinstance(on, Mapping)
        and all(type(node) is int and isinstance(own, Conditions) for node, own in on.items())
    )
    checks.require(valid, "on", on, "a dict of Conditions, by the number of their node")
    for node, own in (on or {}).items():
        rule = "without a launch, `since` or `on`, which are the whole job's"
        checks.require(not (own._on or own._since or own._launch.named()), f"on[{node}]", own, rule)
        checks.require(not own._edits, f"on[{node}]", own, "without edits: nodes share a script")
    return dict(on or {})


def _size(value: Size | None, name: str, least: int) -> int | None:
    if value is None:
        return None
    size = parse_size(value, name)
    checks.require(size >= least, name, value, f"at least {format_size(least)}")
    return size


def _cpus(value: float | None) -> float | None:
    valid = value is None or (type(value) in (int, float) and 0.01 <= value <= 100_000)
    checks.require(valid, "cpus", value, "a number, 0.01 or more")
    return value


def _ulimits(
    values: Mapping[str, int | tuple[int, int]] | None,
) -> dict[str, tuple[int, int]] | None:
    pairs = {}
    for name, value in checks.mapping(values, "ulimits", int | tuple).items():
        pair = value if isinstance(value, tuple) else (value, value)
        valid = (
            len(pair) == 2
            and all(type(bound) is int and bound >= UNLIMITED for bound in pair)
            and (pair[1] == UNLIMITED or 0 <= pair[0] <= pair[1])
        )
        rule = "a number or (soft, hard), with soft at most hard and -1 for unlimited"
        checks.require(valid, f"ulimits[{name!r}]", value, rule)
        pairs[checks.choice(name, "ulimit", ULIMITS)] = pair
    return pairs or None


def _capabilities(
    names: Sequence[str] | None, argument: str, known: frozenset[str]
) -> tuple[str, ...] | None:
    if names is None:
        return None
    bare = {name.upper().removeprefix("CAP_") for name in checks.listed(names, argument, str)}
    if argument == "cap_drop" and "ALL" in bare:
        return tuple(sorted(known))
    return tuple(checks.choice(name, f"capability for {argument}", known) for name in sorted(bare))


def _syscalls(names: Sequence[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    # Only a call that the supervisor can try is accepted; Docker would ignore a misspelt one.
    unique = sorted(set(checks.listed(names, "deny_syscalls", str)))
    return tuple(checks.choice(name, "system call to deny", SYSCALLS) for name in unique)


def _user(value: int | str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"([0-9]{1,9})(?::([0-9]{1,9}))?", str(value))
    checks.require(match is not None, "user", value, "a numeric id, or 'UID:GID'")
    assert match
    return int(match[1]), int(match[2] or 0)
