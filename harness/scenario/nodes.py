"""Whether a case makes sense on the number of nodes that its workload has."""

from harness.core import checks
from harness.core.errors import InputError
from harness.scenario import conditions as declared
from harness.scenario.conditions import Conditions

_HANDED_ON = ("OMPI_", "PMIX_MCA_", "PRTE_MCA_")


def check_nodes(case: Conditions, nodes: int, ranks: int, launcher: str) -> None:
    single, launch = declared.single_nodes(case), declared.launch_of(case)
    if declared.strike_on(case) or declared.target_of(case):
        cause = "target, kill_at, freeze_at and cut_off_at are each for a single node"
        raise InputError(cause, "Give them as in Conditions(on={1: Conditions(kill_at=...)}).")
    if nodes == 1:
        if named := [*declared.network_of(case), *["on"] * bool(single)]:
            way_out = "Declare Workload(nodes=2), and leave it out of any Production."
            raise InputError(f"{named[0]} takes several nodes, and there is one", way_out)
    else:
        rule = "one that numbers the ranks, such as 'plain', where there are several nodes"
        checks.require(launcher != "none", "launcher", launcher, rule)
        _check_several(case, nodes, by_mpirun=launcher == "mpirun")
    checks.require(ranks % nodes == 0, "ranks", ranks, f"a multiple of the {nodes} nodes")
    least = launch.min_nodes or nodes
    checks.require(least <= nodes, "min_nodes", least, f"at most the workload's {nodes}")


def _check_several(case: Conditions, nodes: int, by_mpirun: bool) -> None:
    for node in declared.single_nodes(case):
        checks.require(0 <= node < nodes, "a node in on", node, f"from 0 to {nodes - 1}")
    each = declared.per_node(case, nodes)
    if any(declared.required_limits(one).gpus for one in each):
        cause = "several nodes cannot have GPUs, since each would be given the same ones"
        raise InputError(cause, "Declare one node, or no GPU.")
    # Under mpirun only the first node ends by itself.
    if all(map(declared.strike_on, each[:1] if by_mpirun else each)):
        spared = "the first, where mpirun runs" if by_mpirun else "one"
        raise InputError("no node is left by which to judge the job", f"Spare {spared}.")
    if by_mpirun:
        _check_what_mpirun_hands_on(each)


def _check_what_mpirun_hands_on(each: list[Conditions]) -> None:
    """A node's own would be replaced by the first node's, and its fault would not be in force."""
    first, *others = map(declared.environment, each)
    for name, value in first.items():
        if name.startswith(_HANDED_ON) and any(env.get(name) != value for env in others):
            cause = f"Open MPI's mpirun gives every node the first one's {name}"
            raise InputError(cause, "Set it alike on all nodes, or only on those after the first.")
    if len({tuple(declared.arguments(one)) for one in each}) > 1:
        cause = "mpirun gives every node the same arguments"
        raise InputError(cause, "Let the nodes differ in `env`, or ask `job.node()`.")
