"""A SageMaker training job: a CreateTrainingJob request, or a call of the Python SDK."""

import ast
import re

from harness.inside.secrecy import shown
from harness.profiles import nodes, python_source, start
from harness.profiles.draft import DEFAULT_SHM, Draft
from harness.profiles.folding import KIND
from harness.profiles.job import Job
from harness.profiles.launch import applying
from harness.profiles.launch.following import Launch
from harness.profiles.managed import Managed, at, holders
from harness.profiles.profile import ALL
from harness.profiles.tree import Node, first

_MAKERS = "Estimator|PyTorch|HuggingFace|TensorFlow|MXNet|ModelTrainer|create_training_job"
_RECORDS = ("Compute", "ResourceConfig", "SourceCode", "Torchrun", "MPI", "InstanceGroup")
# The GPUs of each family's sizes. Any other size of it has one.
_G_SIZES = {"12xlarge": 4, "24xlarge": 4, "48xlarge": 8}
_GPUS = {
    "p2": {"8xlarge": 8, "16xlarge": 16},
    "p3": {"8xlarge": 4, "16xlarge": 8},
    **{family: {"24xlarge": 8} for family in ("p3dn", "p4d", "p4de")},
    **{family: {"48xlarge": 8} for family in ("p5", "p5e", "p5en", "p6-b200", "p6-b300")},
    **dict.fromkeys(("g4dn", "g5", "g6", "g6e"), _G_SIZES),
    **{family: {**_G_SIZES, "12xlarge": 2} for family in ("g7", "g7e")},
}
# What makes the training toolkit start a rank for each GPU: in `distribution`, and as the
# hyperparameter that the SDK makes of that.
_DISTRIBUTIONS = {
    "torch_distributed": "sagemaker_torch_distributed_enabled",
    "pytorchddp": "sagemaker_pytorch_ddp_enabled",
    "smdistributed.dataparallel": "sagemaker_distributed_dataparallel_enabled",
    "mpi": "sagemaker_mpi_enabled",
}


def jobs(root: Node) -> list[Job]:
    return [
        Training(request, start.text_at(request, "TrainingJobName"), group)
        for request in holders(root, "AlgorithmSpecification")
        for group in _groups(at(request, "ResourceConfig"))
    ]


def jobs_of_code(module: ast.Module) -> list[Job]:
    found: list[Job] = []
    for _, call in python_source.calls(module, _MAKERS, _RECORDS):
        machines = first(call["compute"], call["ResourceConfig"], call)
        found += [Training(call, f"line-{call.document.line}", one) for one in _groups(machines)]
    return found


def _groups(machines: Node) -> list[Node]:
    groups = at(machines, "InstanceGroups")
    return groups.items if isinstance(groups.value, list) else [machines]


class Training(Managed):
    platform = "sagemaker"

    def __init__(self, request: Node, name: str, machines: Node) -> None:
        group = start.text_at(at(machines, "InstanceGroupName"))
        self.name = "/".join(part for part in (name, group) if part and "\0" not in part) or "job"
        self.whole, self._request, self._machines = request, request, machines
        is_raw = request.has("AlgorithmSpecification")
        self.variables = request["Environment" if is_raw else "environment"]
        self.nodes = nodes.fewest(self._of_machines("InstanceCount"))

    def _of_machines(self, key: str) -> str:
        spellings = (key, f"Train{key}")  # the second is that of the SDK's first version
        return start.text_at(first(*(at(self._machines, one) for one in spellings)))

    def _setting(self, *paths: str) -> Node:
        return first(*(at(self._request, path) for path in paths))

    def _hyperparameter(self, name: str) -> str:
        """In a request, each is JSON in a string."""
        node = first(self._request["HyperParameters"], self._request["StaticHyperParameters"])
        return start.text_at(node, name).strip('"') if node.has(name) else ""

    def read(self, draft: Draft) -> None:
        kind = self._of_machines("InstanceType")
        if kind.startswith("local"):
            draft.shm, draft.gpus = DEFAULT_SHM, ALL if kind == "local_gpu" else 0
            draft.assume("/dev/shm is 64 MiB in local mode, unless container_config has shm_size")
        else:
            self.read_machine(draft)
            draft.gpus = gpus_of(kind, draft)
        draft.gpu_vendor = "nvidia" if draft.gpus else None
        self.read_variables(draft)
        self._read_start(draft)
        self._read_distribution(draft)

    def _read_start(self, draft: Draft) -> None:
        own = "AlgorithmSpecification.Container"
        draft.entrypoint = start.words_of(self._setting(f"{own}Entrypoint", "ContainerEntryPoint"))
        draft.command = start.words_of(self._setting(f"{own}Arguments", "ContainerArguments"))
        if source := self._request["source_code"]:  # the SDK writes a script that runs it
            draft.entrypoint = []
            draft.command = ["bash", "-c", at(source, "command").text or start.UNKNOWN]
        elif draft.entrypoint is None and draft.command is None:
            # The image's toolkit would fetch the script, and be told the rest by SageMaker.
            has_script = self._request["entry_point"] or self._hyperparameter("sagemaker_program")
            draft.command = ["train", *[start.UNKNOWN] * bool(has_script)]

    def _read_distribution(self, draft: Draft) -> None:
        switches = [
            start.text_at(at(self._request["distribution"], f"{path}.enabled"))
            or self._hyperparameter(name)
            for path, name in _DISTRIBUTIONS.items()
        ]
        counts = ("distribution.mpi.processes_per_host", "distributed.process_count_per_node")
        stated = start.text_at(self._setting(*counts)) or self._hyperparameter(
            "sagemaker_mpi_num_of_processes_per_host"
        )
        if "\0" in "".join(switches) + stated + start.text_at(
            at(self._request["distributed"], KIND)
        ):
            draft.cannot_tell_ranks("the distribution is computed")
        elif "true" in map(str.lower, switches) or self._request["distributed"]:
            gpus = draft.gpus if isinstance(draft.gpus, int) else None
            draft.slots = nodes.fewest(stated) or gpus or None
            if not draft.slots:
                draft.cannot_tell_ranks("SageMaker starts one for each accelerator")

    def launch(self, draft: Draft) -> Launch:
        options = start.text_at(at(self._request["distribution"], "mpi.custom_mpi_options"))
        options = options or self._hyperparameter("sagemaker_mpi_custom_mpi_options")
        if options and "\0" not in options and draft.slots:
            return applying.of_container([f"mpirun {options} python train.py"], draft)
        return super().launch(draft)


def gpus_of(kind: str, draft: Draft) -> int:
    """Of an instance type of SageMaker's or EC2's."""
    if not kind or draft.parse("the GPUs", kind, str) is None:
        return 0
    family, _, size = kind.removeprefix("ml.").partition(".")
    if family in _GPUS:
        return _GPUS[family].get(size, 1)
    if re.match(r"[pg]\d", family):
        draft.cannot_tell("the GPUs", f"the instance type {shown(kind)} is new to ddp-harness")
    return 0
