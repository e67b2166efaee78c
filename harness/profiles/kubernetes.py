"""The containers that train, in a file of Kubernetes or Kubeflow objects."""

import re
from collections.abc import Iterator, Sequence

from harness.inside.secrecy import shown
from harness.profiles import nodes, start, values, wrappers
from harness.profiles.job import SUPPORTS, Job
from harness.profiles.pods import Cluster, Container, name_of, pods_in
from harness.profiles.train_job import RUNTIMES, TRAINER, TrainJob
from harness.profiles.tree import Node, first

_SIDECARS = re.compile(
    r"istio-proxy|linkerd-proxy|.*sidecar.*|cloud-?sql-proxy|fluent-?(bit|d)|tcpxo?-daemon"
)
_MPIRUN = re.compile(r"\b(mpirun|mpiexec|horovodrun)\b")
# The kinds that are made for training, or for one job in several parts.
_TRAINING_KIND = re.compile(r"(PyTorch|MPI|TF|Train|Ray|XGBoost|Paddle|MX|JAX|Elastic)Job|JobSet")
_NODES = {
    **dict.fromkeys(RUNTIMES, "mlPolicy.numNodes"),
    "LeaderWorkerSet": "leaderWorkerTemplate.size",
    "StatefulSet": "replicas",
}
_WORKERS = ("worker", TRAINER, "mpiworker")
_OF_THE_OPERATOR = ("MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE", "PET_NODE_RANK")

Named = tuple[list[str], Container]


def recognises(root: Node) -> bool:
    return root.has("kind") and root.has("apiVersion", "spec", "items")


def jobs(roots: Sequence[Node]) -> list[Job]:
    objects = [item for root in roots if recognises(root) for item in _unwrapped(root)]
    if len(roots) > 1:
        for root in filter(recognises, roots):
            root.document.name = f"{shown(root['kind'].text)}/{shown(name_of(root))}"
    cluster = Cluster(objects)
    train_jobs = {item for item in objects if item["kind"].text == "TrainJob"}
    found: list[Named] = []
    for item in objects:
        if item in train_jobs:
            found.append(([name_of(item)], TrainJob(item, cluster)))
        elif wrappers.is_a_workflow(item):
            steps = wrappers.steps(item["spec"], cluster)
            found += [([name_of(item), name], job) for name, job in steps]
            found += _containers(item, cluster)
        elif not train_jobs or item["kind"].text not in RUNTIMES:
            found += _containers(item, cluster)
    for parts, job in found:
        job.name = "/".join(part for part in parts if part and "\0" not in part)
    return [job for _, job in found]


def _unwrapped(root: Node) -> Iterator[Node]:
    """The objects in a list, an OpenShift template or an AppWrapper, and those that Argo makes."""
    kind = root["kind"].text
    if kind.endswith("List") or (kind == "Template" and root.has("objects")):
        inner = first(root["items"], root["objects"]).items
    elif kind == "AppWrapper" and root["spec"].has("components"):
        inner = [component["template"] for component in root["spec.components"].items]
    else:
        yield root
        inner = []
        if wrappers.is_a_workflow(root):
            wrappers.fill_in_parameters(root)
            inner = [*wrappers.manifests(root)]
    for item in filter(recognises, inner):
        yield from _unwrapped(item)


def _containers(item: Node, cluster: Cluster) -> Iterator[Named]:
    kind = item["kind"].text
    pods = list(pods_in(item["spec"], ""))
    workers = [(role, pod) for role, pod in pods if role.lower() in _WORKERS]
    others = [pod for role, pod in pods if role.lower() not in _WORKERS]
    launcher = next((one for pod in others for one in _launchers(pod, cluster)), None)
    if kind == "MPIJob" or kind in RUNTIMES:
        pods = workers or pods
    count = _nodes(item, (workers if launcher else []) or pods)
    is_one_job = _TRAINING_KIND.fullmatch(kind) or kind == "RayCluster" or len(pods) > 1
    for role, pod in pods:
        for container in _workloads(kind, pod):
            job = _container(item, pod, container, cluster)
            job.nodes, job.launcher = count, launcher if (role, pod) in workers else None
            job.whole = item if is_one_job and not wrappers.is_a_workflow(item) else None
            yield [name_of(item), role, container["name"].text], job


def _launchers(pod: Node, cluster: Cluster) -> Iterator[Container]:
    for container in pod["containers"].items:
        words = (
            word for key in ("command", "args") for word in start.words_of(container[key]) or ()
        )
        if any(map(_MPIRUN.search, words)):
            yield Container([pod], [container], cluster)


def _workloads(kind: str, pod: Node) -> list[Node]:
    containers = pod["containers"].items
    if kind.startswith("Ray"):
        return containers[:1]
    main = pod["containers"].having("name", "pytorch") if kind == "PyTorchJob" else []
    return main or [c for c in containers if not _SIDECARS.fullmatch(c["name"].text)] or containers


def _container(item: Node, pod: Node, container: Node, cluster: Cluster) -> Container:
    kind, spec = item["kind"].text, item["spec"]
    if kind.startswith("Ray") and pod.parent and (group := pod.parent.parent):
        ray = wrappers.RayContainer([pod], [container], cluster)
        ray.job_spec = spec
        ray.has_plasma_directory = group["rayStartParams"].has("plasma-directory")
        return ray
    job = Container([pod], [container], cluster)
    job.provided = (
        values.unknown_variables("JOB_COMPLETION_INDEX") if kind in ("Job", "JobSet") else {}
    )
    if kind in RUNTIMES:
        counts = (nodes.at(spec, f"mlPolicy.{one}.numProcPerNode") for one in ("torch", "mpi"))
        job.slots = next(filter(None, counts), None)
    elif kind == "MPIJob":
        job.slots = nodes.at(spec, "slotsPerWorker")
        if spec.has("gpus", "processingUnits"):
            item.document.notes.append("the GPUs that the operator deals to a pod are not read")
    elif kind == "PyTorchJob":
        stated = start.text_at(first(spec["nprocPerNode"], spec["elasticPolicy.nProcPerNode"]))
        job.slots = nodes.fewest(stated)
        job.provided = values.unknown_variables(*_OF_THE_OPERATOR)
        job.provided["PET_NPROC_PER_NODE"] = stated or "auto"
    return job


def _nodes(item: Node, pods: list[tuple[str, Node]]) -> int | None:
    """Only of kinds whose pods work together: a Deployment's replicas need not."""
    kind, spec = item["kind"].text, item["spec"]
    if kind in _NODES:
        return nodes.at(spec, _NODES[kind])
    if kind == "Job" and spec["completionMode"].text == "Indexed":
        return nodes.at(spec, "parallelism")
    # Volcano's has `tasks`, and each of Kubeflow's has its own `...ReplicaSpecs`.
    has_roles = any(key == "tasks" or key.lower().endswith("replicaspecs") for key in spec.mapping)
    if not has_roles and kind not in ("JobSet", "RayJob", "RayCluster"):
        return None
    pods = [(role, pod) for role, pod in pods if role and not SUPPORTS.search(role.lower())] or pods
    counts = [_replicas(pod, spec) for _, pod in pods]
    return None if None in counts else sum(filter(None, counts)) or None


def _replicas(node: Node, top: Node) -> int | None:
    """How many of a pod there are, going by all that holds it."""
    if node is top or node.parent is None:
        return 1
    outer = _replicas(node.parent, top)
    key = next((key for key in ("replicas", "parallelism") if node.has(key)), None)
    own = nodes.at(node, key, 1) if key and not node.has("containers") else 1
    return None if own is None or outer is None else own * outer
