"""All that the harness sets, unsets or substitutes, so that it repairs nothing in silence."""

from collections.abc import Iterator
from shlex import join

from harness.checks.exercises import OPEN_MPI_ALLOWANCES
from harness.checks.variables import left_out
from harness.core.limits import Limits
from harness.core.spec import is_cluster_setting
from harness.jobs.startup import Startup
from harness.runner.launchers import Start
from harness.scenario.declaration import Workload


def alterations(startup: Startup) -> Iterator[str]:
    env, facts = startup.examined.env, startup.site.facts
    if startup.passed_over:
        program = join(startup.passed_over)[:200]
        yield f"the built-in jobs and checks run in place of the entrypoint's `{program}`"
    for name, value in startup.site.env.items():
        yield f"{name}={value} is set"
    unset = left_out(env, 1, facts)
    for name, value in env.items():
        if name in unset or is_cluster_setting(name):
            where = "" if name in unset else ", except in the checks"
            yield f"{name}={value} is unset{where}"
    defaults = Start(workload=Workload(), facts=facts).environment(Limits())
    added = (f"{name}={value}" for name, value in defaults.items() if name not in env)
    yield f"the built-in jobs get {' '.join(added)}, and folders to work in and to import from"
    if "torch" in facts.features:
        yield "they import torch with the garbage collector held off"
    if "openmpi" in facts.features:
        yield (
            f"mpirun gets {join(OPEN_MPI_ALLOWANCES)}, and is told to do without ssh except in the "
            "check `mpirun`; where MPI needs TCP on one node, it gets loopback"
        )
    if "mpi" in facts.features:
        yield "between nodes, a remote shell of the harness's stands in for ssh"
