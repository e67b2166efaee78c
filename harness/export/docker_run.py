"""One case, as the options and the command of a `docker run`."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from harness.core.facts import Facts
from harness.core.limits import Limits
from harness.core.sizes import MIB, write_size
from harness.core.spec import CLUSTER_SETTINGS
from harness.inside import layout
from harness.runner.launchers import launch_command, launch_environment
from harness.runner.runner import DEFAULT_SHM, MEMORY_CAP, PIDS_CAP
from harness.runtimes.protocol import HOSTNAME
from harness.scenario import conditions as declared
from harness.scenario.conditions import Conditions
from harness.scenario.declaration import Workload

CHECK = "run_case.py"
# For the container to start, and for the check to gather stacks, on top of the deadline.
_GRACE_SECONDS = 60


def limits_of(conditions: Conditions) -> Limits:
    caps = Limits(shm=DEFAULT_SHM, memory=MEMORY_CAP, swap=0, pids=PIDS_CAP)
    return caps.overlaid(declared.required_limits(conditions))


def lifetime(workload: Workload) -> int:
    return math.ceil(workload.deadline) + _GRACE_SECONDS


def docker_run(
    workload: Workload, conditions: Conditions, facts: Facts, filter_file: str
) -> list[str]:
    """Lines of shell. They use the script's $NAME and $IMAGE, and the control's $PEAK in MiB."""
    limits = limits_of(conditions)
    env = {**launch_environment(limits, facts), **declared.environment(conditions)}
    if not limits.gpus:
        env["NVIDIA_VISIBLE_DEVICES"] = "void"
    # By name, so that the lines also serve an image that keeps its programs elsewhere.
    python, mpirun = (PurePosixPath(path or "").name for path in (facts.python, facts.mpirun))
    launch = declared.launch_of(conditions)
    command = launch_command(workload, replace(facts, python=python, mpirun=mpirun), launch)
    command = [word.replace(layout.WORKLOAD_FOLDER, layout.LIBRARY_FOLDER) for word in command]
    check = [f"{layout.LIBRARY_FOLDER}/{CHECK}", f"--ranks={launch.ranks or workload.ranks}"]
    check += [f"--deadline={workload.deadline:g}"]
    check += [f"--patience={seconds:g}"] if (seconds := declared.patience(conditions)) else []
    check += [f"--keep={n}" for n in env if any(fnmatchcase(n, p) for p in CLUSTER_SETTINGS)]
    return [
        'docker run --rm --name "$NAME" --network none',
        f"--hostname {HOSTNAME} --add-host {HOSTNAME}:127.0.0.1 --tmpfs {layout.ROOT}:mode=1777",
        f'-v "$PWD:{layout.LIBRARY_FOLDER}:ro"',
        " ".join(resource_options(limits, declared.memory_offset(conditions))),
        " ".join(security_options(limits, filter_file)),
        *_in_rows([f"-e {shlex.quote(f'{name}={value}')}" for name, value in env.items()]),
        f'--entrypoint {shlex.quote(python)} "$IMAGE" {shlex.join(check)} --',
        shlex.join([*command, *declared.arguments(conditions)]),
    ]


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
