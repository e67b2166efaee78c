"""The specification of one case, as `docker run` commands."""

import json
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.core.limits import Limits
from harness.core.sizes import MIB, write_size
from harness.core.spec import NodeSpec
from harness.inside import layout
from harness.inside.check import SHARED_FOLDER
from harness.inside.secrecy import is_secret
from harness.runtimes.containers import ALONE, place_of, plug_settings, wiring_limits

CHECK = "run_case.py"
# For the container to start, and for the check to gather stacks, on top of the deadline.
_GRACE_SECONDS = 60
_FILES = f'-v "$PWD:{layout.LIBRARY_FOLDER}:ro"'

# Lines of shell. They use the script's $NAME and $IMAGE, and of the control its $RESULTS and its
# $PEAK in MiB.
Command = list[str]


@dataclass(frozen=True)
class ExportedNode:
    spec: NodeSpec
    # Shell for its image, and the name of its system-call filter's file.
    image: str
    filter_file: str
    # Where its limit on memory is relative to the control's peak.
    memory_offset: int | None


def lifetime(deadline: float) -> int:
    return math.ceil(deadline) + _GRACE_SECONDS


def docker_runs(case: str, nodes: Sequence[ExportedNode]) -> list[Command]:
    """In order. The last one waits for the job, and judges it."""
    judge = f'{layout.LIBRARY_FOLDER}/{CHECK} {case} --control="$RESULTS"'
    if len(nodes) == 1:
        return [_node('--name "$NAME"', nodes[0], judge)]
    first, shared = nodes[0], f'-v "$PWD/logs/{case}:{SHARED_FOLDER}"'
    wait = f"-c 'import time; time.sleep({lifetime(first.spec.deadline)})'"
    commands = [_wiring('-d --name "$NAME-switch" --network none', first, wait)]
    for index, node in enumerate(nodes):
        name, check = f"$NAME-{node.spec.name}", f"{layout.LIBRARY_FOLDER}/{CHECK} {case}"
        commands.append(_node(f'-d --name "{name}" {shared}', node, f"{check} --node={index}"))
        joins = f'--network "container:{name}" --pid "container:$NAME-switch"'
        plug = f"{layout.LIBRARY_FOLDER}/harness/inside/wiring.py plug /proc/1/ns/net {index}"
        settings = shlex.quote(json.dumps(plug_settings(node.spec)))
        commands.append(_wiring(joins, first, plug, settings))
    beside_the_switch = f'--name "$NAME" --network "container:$NAME-switch" {shared}'
    return [*commands, _wiring(beside_the_switch, first, judge)]


def _node(start: str, node: ExportedNode, check: str) -> Command:
    spec = node.spec
    place = place_of(spec) if spec.network else ALONE
    names = [f"--add-host {name}:{address}" for name, address in place.hosts.items()]
    sysctls = [f"--sysctl {shlex.quote(f'{key}={value}')}" for key, value in place.sysctls.items()]
    env = {**spec.env, **({} if spec.limits.gpus else {"NVIDIA_VISIBLE_DEVICES": "void"})}
    command = [word.replace(layout.WORKLOAD_FOLDER, layout.LIBRARY_FOLDER) for word in spec.command]
    return [
        f"docker run --rm {start} --network none",
        " ".join([f"--hostname {place.hostname}", *names, *sysctls]),
        f"--tmpfs {layout.ROOT}:mode=1777 {_FILES}",
        " ".join(resource_options(spec.limits, node.memory_offset)),
        " ".join(security_options(spec.limits, node.filter_file)),
        *_in_rows([_variable(name, value) for name, value in env.items()]),
        f"--entrypoint {shlex.quote(spec.python)} {node.image} {check} --",
        shlex.join(command),
    ]


def _variable(name: str, value: str) -> str:
    """Docker takes the value of a bare name from whoever runs the script."""
    return f"-e {shlex.quote(name if is_secret(name, value) else f'{name}={value}')}"


def _wiring(start: str, node: ExportedNode, arguments: str, *more: str) -> Command:
    limits = wiring_limits(node.spec.limits)
    options = [f"--memory {write_size(limits.memory or 0)} --pids-limit {limits.pids} --user 0:0"]
    options += [f"--cap-add {name}" for name in limits.cap_add or ()]
    program = f"--entrypoint {shlex.quote(node.spec.python)} {node.image} -B {arguments}"
    return [f"docker run --rm {start}", " ".join([*options, _FILES]), program, *more]


def resource_options(limits: Limits, memory_offset: int | None) -> Iterator[str]:
    yield f"--shm-size {write_size(limits.shm or 0)}"
    for option, extra in (("--memory", 0), ("--memory-swap", limits.swap or 0)):
        if memory_offset is None:
            yield f"{option} {write_size((limits.memory or 0) + extra)}"
        else:
            offset = (memory_offset + extra) // MIB
            yield f'{option} "$((PEAK {"-" if offset < 0 else "+"} {abs(offset)}))m"'
    yield f"--pids-limit {limits.pids}"
    if limits.oom_killer is False:
        yield "--oom-kill-disable"
    if limits.cpus:
        yield f"--cpus {limits.cpus:g}"
    if limits.gpus:
        yield f"--gpus {limits.gpus}"
    if limits.tmp:
        yield f"--tmpfs /tmp:exec,mode=1777,size={write_size(limits.tmp)}"
    for name, (soft, hard) in (limits.ulimits or {}).items():
        yield f"--ulimit {name}={soft}:{hard}"


def security_options(limits: Limits, filter_file: str) -> Iterator[str]:
    yield "--security-opt no-new-privileges"
    yield f"--security-opt seccomp={'unconfined' if limits.seccomp is False else filter_file}"
    yield from (f"--cap-add {name}" for name in limits.cap_add or ())
    yield from (f"--cap-drop {name}" for name in limits.cap_drop or ())
    if limits.user:
        yield "--user {}:{}".format(*limits.user)
    if limits.read_only:
        yield "--read-only"


def _in_rows(options: list[str], width: int = 90) -> list[str]:
    rows: list[str] = []
    for option in options:
        if rows and len(rows[-1]) + len(option) < width:
            rows[-1] += f" {option}"
        else:
            rows.append(option)
    return rows
