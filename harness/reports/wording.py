"""A declaration in words, for people who will never open it."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from harness.core.limits import Limits, format_ulimit
from harness.core.network import Ports
from harness.core.sizes import format_size
from harness.core.spec import STRUCK
from harness.inside.secrecy import shown_value
from harness.scenario import conditions as declared
from harness.scenario.conditions import Conditions
from harness.scenario.symptom import Crash, Hang, Noise, Symptom, WrongResult, patterns_of

_ENDINGS = {
    Crash: "The job fails",
    Noise: "The job finishes with the right result",
    Hang: "The job hangs",
    WrongResult: "The job exits 0 with a wrong result",
}
_SIZES = {"shm": "/dev/shm", "tmp": "/tmp", "memory": "memory", "swap": "swap"}
_SWITCHES = {
    "oom_killer": ("the OOM killer off", "the OOM killer on"),
    "seccomp": ("no system-call filter", "a system-call filter"),
    "hide_yama": ("Yama as it is", "Yama hidden"),
    "read_only": ("a writable root", "a read-only root"),
    "allow_root": ("no --allow-run-as-root", "mpirun --allow-run-as-root"),
    "oversubscribe": ("no --oversubscribe", "mpirun --oversubscribe"),
}
_COUNTS = {
    "pids": "a limit of {} processes",
    "cpus": "{} CPU(s)",
    "gpus": "{} GPU(s)",
    "launcher": "the launcher {}",
    "ranks": "{} rank(s)",
    "slots": "{} slot(s) for mpirun",
    "restarts": "torchrun --max_restarts={}",
    "min_nodes": "at least {} node(s)",
}
_MTUS = {"mtu": "the node's", "switch_mtu": "the switch's"}
# Applied in turn, these leave one line that the pattern stands for.
_PATTERN_PARTS = (
    (r"\(\?<?[!=](?:\\.|[^)])*\)|\(\?[a-z]+\)|\\b|^\^|(?<!\\)\$$", ""),
    (r"(?:\\d|\[0-9\])(?:[+*]|\{[\d,]+\})?", "N"),
    (
        r"(?:\\[wSW]|(?<!\\)\.(?=[+*{])|(?<!\\)\[(?:\\.|[^]])*\](?=[+*{]))(?:[+*]|\{[\d,]+\})?\??",
        "...",
    ),
    (r"\\s[+*]?", " "),
    (r"(?<!\\)\[([^]])[^]]*\]", r"\1"),
    (r"(?<!\\)\((?:\?:)?((?:\\.|[^()|\\])*)(?:\|(?:\\.|[^()\\])*)?\)", r"\1"),
    (r"(?<!\\)[?+]", ""),
)


def sentence(text: str) -> str:
    """With a full stop, unless it has one or is empty."""
    return text if not text or text.endswith((".", "!", "?")) else f"{text}."


def signs_of(symptom: Symptom) -> str:
    """A sentence that leads up to `error_lines`, if there are any."""
    ending = _ENDINGS[type(symptom)]
    if not (lines := error_lines(symptom)):
        return f"{ending}, and its log says nothing of it."
    place = "its log or its stacks have" if isinstance(symptom, Hang) else "its log has"
    return f"{ending}, and {place}{' one of' if lines[1:] else ''}:"


def error_lines(symptom: Symptom) -> list[str]:
    return list(dict.fromkeys(map(line_of, patterns_of(symptom))))


def line_of(pattern: re.Pattern[str]) -> str:
    """What someone would paste into a search, with N for a number and ... for any text."""
    text = pattern.pattern
    for part, replacement in _PATTERN_PARTS:
        while (simpler := re.sub(part, replacement, text)) != text:
            text = simpler
    return re.sub(r"\\(.)", r"\1", text).strip()


def settings_of(conditions: Conditions, without: Collection[str] = ()) -> str:
    """`without` names what is to be left out: switches, "args" or "edits"."""
    limits = declared.required_limits(conditions)
    named = {**limits.named(), **declared.launch_of(conditions).named()}
    words = [*_sizes(conditions, limits), *_process(limits)]
    switches = (name for name in _SWITCHES if name in named and name not in without)
    words += [_SWITCHES[name][named[name]] for name in switches]
    words += [phrase.format(named[name]) for name, phrase in _COUNTS.items() if name in named]
    env = declared.environment(conditions)
    words += [f"{name}={shown_value(name, value)}" for name, value in env.items()]
    words += [] if "args" in without else _arguments(conditions)
    if declared.edits_of(conditions) and "edits" not in without:
        words.append("a change to the script")
    words += [f"from {name} {v}" for name, v in declared.least_versions(conditions).items()]
    words += _network(declared.network_of(conditions))
    if strike := declared.strike_on(conditions):
        words.append(f"{STRUCK[strike.action]} at the point {strike.point}")
    if target := declared.target_of(conditions):
        words.append(f"the target {target}")
    for node, own in sorted(declared.single_nodes(conditions).items()):
        if settings := settings_of(own, without):
            words.append(f"on node {node}: {settings.replace('; ', ', ')}")
    return "; ".join(words)


def _arguments(conditions: Conditions) -> Iterator[str]:
    for name, value in declared.named_arguments(conditions).items():
        flag = f"--{name}" if isinstance(value, bool) else f"--{name}={value}"
        yield f"the workload {'without' if value is False else 'with'} {flag}"


def _network(named: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"{name} resolves to {address}" for name, address in named.get("hosts", {}).items())
    yield from (f"{name} is up at {where}" for name, where in named.get("interfaces", {}).items())
    yield from (f"{whose} MTU {named[key]}" for key, whose in _MTUS.items() if key in named)
    if "ephemeral_ports" in named:
        yield f"net.ipv4.ip_local_port_range {_ports(named['ephemeral_ports'])}"
    if "open_ports" in named:
        admitted = " and ".join(map(_ports, named["open_ports"]))
        yield f"a firewall that admits {admitted or 'no port'}"


def _ports(span: Ports) -> str:
    return "-".join(dict.fromkeys(map(str, span)))


def _sizes(conditions: Conditions, limits: Limits) -> Iterator[str]:
    for name, place in _SIZES.items():
        if name == "memory" and (offset := declared.memory_offset(conditions)) is not None:
            side = "less" if offset < 0 else "more"
            yield f"{format_size(abs(offset))} {side} memory than the job took without the fault"
        elif size := getattr(limits, name):
            yield f"{format_size(size)} of {place}"


def _process(limits: Limits) -> Iterator[str]:
    for name, bounds in (limits.ulimits or {}).items():
        yield f"ulimit {name}={format_ulimit(bounds)}"
    yield from (f"the capability {name}" for name in limits.cap_add or ())
    yield from (f"no {name}" for name in limits.cap_drop or ())
    if limits.deny_syscalls is not None:
        yield f"a filter that denies {' and '.join(limits.deny_syscalls) or 'none of those calls'}"
    if limits.user:
        yield "user {}:{}".format(*limits.user)
