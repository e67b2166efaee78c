"""The variables with which a job starts: those that cannot hold here, and those to warn of."""

import re
from collections.abc import Iterator, Mapping

from harness.checks.observation import Observation, State
from harness.core.facts import Facts
from harness.core.spec import is_cluster_setting
from harness.jobs.fabrics import networks_in
from harness.profiles.profile import Profile

# What every node of a run has, and so does a pod or a bridged container.
_USUAL_INTERFACE = "eth0"
_INTERFACES = re.compile(r"\w+_SOCKET_IFNAME|OMPI_MCA_\w+_tcp_if_(in|ex)clude|UCX_NET_DEVICES")
_DEVICE = re.compile(r"[\w.:/-]{1,18}")
_PLACE_IN_THE_JOB = re.compile(r"(LOCAL_)?(RANK|WORLD_SIZE)")
_DEBUGGING = {
    "CUDA_LAUNCH_BLOCKING": "1",
    "HIP_LAUNCH_BLOCKING": "1",
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    "TORCH_DISTRIBUTED_DEBUG": "detail",
    "TORCHDYNAMO_DISABLE": "1",
    "NCCL_DEBUG": "trace",
    "UCX_LOG_LEVEL": "debug|trace.*",
    "MKL_VERBOSE": "[12]",
    "ONEDNN_VERBOSE": "[12]|all",
    "PYTHONDEVMODE": ".+",
    "PYTHONTRACEMALLOC": r"[1-9]\d*",
    "PYTHONMALLOC": ".*debug",
    "MALLOC_CHECK_": "[1-7]",
}
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def devices_in(name: str, value: str) -> set[str]:
    """Those that a variable needs. One that could be no device's name is wrong on any host."""
    if not _INTERFACES.fullmatch(name) or name.endswith("exclude"):
        return networks_in(name, value)
    names = (value.removeprefix("=") if name.startswith("NCCL") else value).split(",")
    return set(names) - {"lo", "all"} if all(map(_DEVICE.fullmatch, names)) else set()


def left_out(env: Mapping[str, str], nodes: int, facts: Facts) -> tuple[str, ...]:
    """What a check runs without. It keeps every setting of the network that can be tried."""
    here = {_USUAL_INTERFACE, *facts.interfaces} if nodes > 1 else set()
    return tuple(
        name
        for name, value in env.items()
        if devices_in(name, value) - here
        or (is_cluster_setting(name) and not _INTERFACES.fullmatch(name))
    )


def variables(env: Mapping[str, str], profile: Profile) -> Iterator[Observation]:
    """A job file is for one cluster, and may name its devices. An image should not."""
    yield Observation("variables", State.WORKS, f"{len(env)} variable(s) are looked over")
    for name, value in env.items():
        state, is_the_images = State.WARNS, name not in profile.env
        if re.fullmatch(_DEBUGGING.get(name, "(?!)"), value, re.IGNORECASE):
            why = "is a debugging switch, and slows training"
        elif name == "NCCL_SOCKET_IFNAME" and value.lstrip("=") == "lo":
            why = "keeps NCCL from reaching other nodes"
            state = State.FAILS if profile.needs_gpus and (profile.nodes or 1) > 1 else state
        elif is_the_images and devices_in(name, value) - {_USUAL_INTERFACE}:
            why = "names a device that only some hosts have, and was not tried"
        elif is_the_images and _PLACE_IN_THE_JOB.fullmatch(name):
            why = "gives every container the same place in the job"
        else:
            continue
        yield Observation(
            f"variable-{name}", state, f"{name}={value} {why}", take_out(name, profile)
        )


def threads(
    env: Mapping[str, str], used: int, profile: Profile, host_cpus: float
) -> Iterator[Observation]:
    """`used` is what torch took. One thread is the fewest that there can be."""
    cpus = max(profile.cpus or host_cpus, 1)
    has = f"the job has {profile.cpus:g}" if profile.cpus else f"this host has {host_cpus:g}"
    named = [name for name in _THREADS if env.get(name, "").isdecimal() and int(env[name]) > cpus]
    if named:
        text = f"{named[0]}={env[named[0]]} gives each rank more threads than CPUs: {has}"
        yield Observation("threads", State.WARNS, text, "Lower it to the CPUs of one rank.")
    elif used > cpus:
        text = f"torch takes {used} threads a rank, which is more than there are CPUs: {has}"
        yield Observation("threads", State.WARNS, text, "Look for torch.set_num_threads.")
    else:
        yield Observation("threads", State.WORKS, f"{used} thread(s) a rank, and {has} CPU(s)")


def take_out(name: str, profile: Profile) -> str:
    place = "the job file" if name in profile.env else "the image's ENV or its entrypoint"
    return f"Correct {name} in {place}, or take it out."
