"""`ddp-harness doctor`."""

from contextlib import closing

import typer

from harness.cli import options
from harness.core.errors import HostError
from harness.core.limits import Limits
from harness.core.sizes import GIB
from harness.host import paths
from harness.host.progress import to_stderr
from harness.inside import procfs
from harness.inside.kernel import YAMA_FOLDER
from harness.reproduce import gpu_runs
from harness.runtimes import NAMES, OPT_INS, check_name, open_runtime
from harness.runtimes.protocol import Runtime
from harness.scenario import catalogue

_QUESTIONS = {
    "shm": Limits(shm=GIB),
    "tmp": Limits(tmp=GIB),
    "memory": Limits(memory=GIB, swap=0),
    "oom_killer": Limits(oom_killer=False),
    "pids": Limits(pids=64),
    "cpus": Limits(cpus=1),
    "ulimits": Limits(ulimits={"nofile": (256, 256)}),
    "cap_add": Limits(cap_add=("SYS_PTRACE",)),
    "cap_drop": Limits(cap_drop=("CHOWN",)),
    "deny_syscalls": Limits(deny_syscalls=("process_vm_readv",)),
    "seccomp": Limits(seccomp=False),
    "user": Limits(user=(1000, 1000)),
    "read_only": Limits(read_only=True),
    "gpus": Limits(gpus=1),
}


def doctor(runtime_name: options.Runtime = "auto") -> None:
    usable = 0
    for name in NAMES if check_name(runtime_name) == "auto" else [runtime_name]:
        try:
            with closing(open_runtime(name, to_stderr)) as runtime:
                print(f"{name}: {runtime.describe()}")
                print("\n".join(_answers(runtime)), end="\n\n")
                usable += 1
        except HostError as error:
            print(f"{name}: unavailable\n  {error.cause}\n  {error.way_out}\n")
    if runtime_name == "auto":
        print(f"Only when asked for: --runtime {', '.join(OPT_INS)}", end="\n\n")
    if scope := _forbidding_yama_scope():
        print(scope, end="\n\n")
    if untried := [
        entry for entry in catalogue.built_in() if gpu_runs.mark(entry) == gpu_runs.NOT_YET_RUN
    ]:
        print(
            f"{len(untried)} GPU scenario(s) have {gpu_runs.NOT_YET_RUN}: see docs/how-to/gpus.md"
        )
    print(f"cache: {paths.cache()}")
    raise typer.Exit(0 if usable else 3)


def _forbidding_yama_scope() -> str | None:
    scope = procfs.number(f"{YAMA_FOLDER}/ptrace_scope") or 0
    if scope < 2:
        return None
    way_out = "Set it to 1" if scope == 2 else "Only a reboot lowers it. Boot with it at 1"
    return (
        f"CMA: forbidden on this machine, whose kernel.yama.ptrace_scope is {scope}\n"
        f"  The scenarios that need CMA are unsupported.\n"
        f"  {way_out}, or point DOCKER_HOST at a host that allows CMA."
    )


def _answers(runtime: Runtime) -> list[str]:
    lines = []
    for name, limits in _QUESTIONS.items():
        answer = "yes"
        if obstacles := runtime.obstacles(limits):
            answer = f"no: {obstacles[0].cause}. {obstacles[0].way_out}"
        elif name == "gpus":
            answer = f"yes: {runtime.describe_gpus()}"
        lines.append(f"  {name:<14} {answer}")
    return lines
