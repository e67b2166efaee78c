"""A Kubeflow TrainJob, whose pod is put together from its runtime and its overrides."""

from collections.abc import Iterator
from typing import Any

from harness.inside.secrecy import shown
from harness.profiles import nodes, start, values
from harness.profiles.draft import Draft
from harness.profiles.editor import Editor
from harness.profiles.pods import Cluster, Container, pods_in
from harness.profiles.profile import Change, Inexpressible, Profile
from harness.profiles.tree import Node, first

RUNTIMES = ("TrainingRuntime", "ClusterTrainingRuntime")
TRAINER = "node"
_POLICIES = ("torch", "mpi")


class TrainJob(Container):
    """The trainer of a runtime, under the job's own settings and overrides."""

    def __init__(self, job: Node, cluster: Cluster) -> None:
        self._spec = job["spec"]
        self._runtime_name = self._spec["runtimeRef.name"].text
        runtimes = cluster.named(self._runtime_name, *RUNTIMES)
        self._runtime = [pod for item in runtimes[:1] for pod in _trainer_pods(item["spec"])][:1]
        pods = [*list(self._override_pods())[::-1], *self._runtime]
        containers = [c for pod in pods for c in _trainer_containers(pod)]
        # Where the file has no such pod or container, a change to them starts from nothing.
        self._new_pod, self._new_container = (Node(job.document, value={}) for _ in range(2))
        super().__init__(pods or [self._new_pod], containers or [self._new_container], cluster)
        policies = [item["spec.mlPolicy"] for item in runtimes[:1]]
        stated = (policy[f"{kind}.numProcPerNode"] for policy in policies for kind in _POLICIES)
        self._per_node = start.text_at(first(self._spec["trainer.numProcPerNode"], *stated))
        self._is_mpi = any(policy.has("mpi") for policy in policies)
        self.whole = job
        default = nodes.at(runtimes[0], "spec.mlPolicy.numNodes") if runtimes else None
        self.nodes = nodes.at(self._spec, "trainer.numNodes", default)

    def _override_pods(self) -> Iterator[Node]:
        for key in ("podSpecOverrides", "podTemplateOverrides"):
            for override in self._spec[key].items:
                if override["targetJobs"].having("name", TRAINER):
                    yield override if key == "podSpecOverrides" else override["spec"]
        for patch in self._spec["runtimePatches"].items:
            replicated = patch["trainingRuntimeSpec.template.spec.replicatedJobs"]
            for job in replicated.having("name", TRAINER):
                yield job["template.spec.template.spec"]

    def _resources(self) -> list[Node]:
        """Before Trainer 2.3 the job's replace the runtime's whole, so a fix never starts them."""
        own, inherited = self._spec["trainer.resourcesPerNode"], super()._resources()
        return [own] if own or not any(inherited) else list(filter(None, inherited))

    def _env_lists(self) -> list[Node]:
        return [self._spec["trainer.env"], *super()._env_lists()]

    def _start(self, key: str) -> Node:
        return first(self._spec["trainer"][key], super()._start(key))

    def read(self, draft: Draft) -> None:
        super().read(draft)
        if not self._runtime:
            runtime = f"the runtime {shown(self._runtime_name)}"
            draft.assume(f"{runtime} adds no volume or limit; append it to the file if it does")
        elif self._spec["trainer.resourcesPerNode"] and any(super()._resources()):
            draft.assume("resourcesPerNode replaces the runtime's resources, as before Trainer 2.3")
        self._read_ranks(draft)

    def _read_ranks(self, draft: Draft) -> None:
        """What the operator tells torchrun, or writes into mpirun's hostfile."""
        gpus = draft.gpus if isinstance(draft.gpus, int) else 0
        text = self._per_node or "auto"
        if self._is_mpi:
            is_default = not self._spec["trainer.numProcPerNode"] and text in ("auto", "1")
            draft.slots = (gpus or 1) if is_default else nodes.fewest(text)
            return
        if text == "cpu" or (text == "auto" and not gpus):
            resources = self._resources()[0]
            cpus = draft.take(
                first(resources["requests.cpu"], resources["limits.cpu"]), values.whole_quantity
            )
            text = str(cpus or 1)
        draft.provided["PET_NPROC_PER_NODE"] = text
        draft.provided["PET_NNODES"] = str(self.nodes or start.UNKNOWN)
        # With no command of its own, the job has the runtime's, which is torchrun.
        if self._per_node or not draft.entrypoint:
            draft.slots = nodes.fewest(text) or gpus or None

    def _write_limit(self, editor: Editor, resource: str, value: str) -> None:
        if not self._runtime and not self._spec["trainer.resourcesPerNode"]:
            raise Inexpressible(
                "a new resourcesPerNode would replace the resources of the runtime, GPUs and all, "
                "and the runtime is not in this file"
            )
        super()._write_limit(editor, resource, value)

    def _write(self, editor: Editor, profile: Profile, change: Change) -> None:
        super()._write(editor, profile, change)
        container, pod = editor.withdraw(self._new_container), editor.withdraw(self._new_pod)
        if container and self._pods[0] is not self._new_pod:
            editor.append(self._pods[0]["containers"], {"name": TRAINER, **container})
        elif container:
            self._add_override(editor, pod | {"containers": [{"name": TRAINER, **container}]})

    def _add_override(self, editor: Editor, pod: dict[str, Any]) -> None:
        """In the form that the file already uses, or else in the newest."""
        target = {"targetJobs": [{"name": TRAINER}]}
        if self._spec["podSpecOverrides"]:
            editor.append(self._spec["podSpecOverrides"], target | pod)
        elif self._spec["podTemplateOverrides"]:
            editor.append(self._spec["podTemplateOverrides"], {**target, "spec": pod})
        else:
            job = {"name": TRAINER, "template": {"spec": {"template": {"spec": pod}}}}
            runtime = {"template": {"spec": {"replicatedJobs": [job]}}}
            patch = {"manager": "ddp-harness/gate", "trainingRuntimeSpec": runtime}
            editor.append(self._spec["runtimePatches"], patch)

    def _security_context(self) -> Node:
        older = self._spec["podSpecOverrides"] or self._spec["podTemplateOverrides"]
        if older and not self._runtime:
            raise Inexpressible(
                "before Trainer 2.2 a TrainJob takes its security context from its runtime, "
                "which is not in this file"
            )
        return super()._security_context()


def _trainer_pods(runtime: Node) -> list[Node]:
    pods = list(pods_in(runtime, ""))
    return [pod for role, pod in pods if role == TRAINER] or [pod for _, pod in pods[-1:]]


def _trainer_containers(pod: Node) -> list[Node]:
    return pod["containers"].having("name", TRAINER) or pod["containers"].having("name", "trainer")
