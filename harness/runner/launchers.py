"""The command and the variables with which each launcher starts a workload's ranks."""

from pathlib import PurePosixPath

from harness.core.facts import Facts
from harness.core.launch import Launch
from harness.core.limits import Limits
from harness.inside.layout import WORKLOAD_FOLDER
from harness.scenario.declaration import Workload


def launch_command(
    workload: Workload, facts: Facts, launch: Launch | None = None, *, preload: bool = False
) -> list[str]:
    launch = launch or Launch()
    script = f"{WORKLOAD_FOLDER}/{PurePosixPath(workload.script).name}"
    launcher, ranks = launch.launcher or workload.launcher, str(launch.ranks or workload.ranks)
    if launcher == "none":
        return [facts.python, script]
    if launcher == "plain":
        flags = ["--preload"] if preload else []
        return [facts.python, "-m", "harness.inside.launcher", *flags, ranks, script]
    if launcher == "torchrun":
        return [
            *(facts.python, "-m", "torch.distributed.run", f"--nproc_per_node={ranks}"),
            # Older releases restart a failed job, and look at their workers only every 5 seconds.
            *("--max_restarts=0", "--monitor_interval=0.1", script),
        ]
    assert facts.mpirun, "a scenario that is launched by mpirun needs the feature 'mpi'"
    flags = _open_mpi_flags(launch, facts) if "openmpi" in facts.features else []
    return [facts.mpirun, *flags, "-np", ranks, facts.python, script]


def _open_mpi_flags(launch: Launch, facts: Facts) -> list[str]:
    flags = [] if launch.allow_root is False else ["--allow-run-as-root"]
    flags += [] if launch.oversubscribe is False else ["--oversubscribe"]
    flags += ["--host", f"localhost:{launch.slots}"] if launch.slots else []
    flags += ["--bind-to", "none"]
    if "openmpi" not in facts.versions or facts.is_before("openmpi", "5"):
        flags += ["--mca", "plm", "isolated"]  # or it wants an ssh client for a local run
    return flags


def launch_environment(limits: Limits, facts: Facts) -> dict[str, str]:
    env = {
        "DDP_HARNESS_DEVICE": "cuda" if limits.gpus else "cpu",
        # A pool sized by the host's cores would make memory and pids depend on the host.
        "OMP_NUM_THREADS": "1",
        # Ranks that spin would starve one another on a busy host.
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "PYTHONUNBUFFERED": "1",
    }
    if facts.is_before("openmpi", "5.0.4") and not facts.is_before("openmpi", "5"):
        env["PRTE_MCA_plm_ssh_agent"] = "false"  # or these want an ssh client for a local run
    if limits.user is not None and facts.user_base:
        # What the image's own user installed with `pip install --user` stays importable.
        env["PYTHONUSERBASE"] = facts.user_base
    return env
