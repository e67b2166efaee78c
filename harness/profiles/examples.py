"""A change in a platform's syntax, for someone whose file is not at hand."""

import os
from dataclasses import replace
from pathlib import Path
from string import Template

from harness.core.errors import unknown
from harness.profiles.profile import Change, Edit, Inexpressible
from harness.profiles.titles import TITLES

_ALIASES = {
    "docker": ("dockerrun", "podman"),
    "compose": ("dockercompose",),
    "kubernetes": ("k8s", "kube", "kubeflow", "eks", "gke", "aks"),
    "batch": ("awsbatch", "aws"),
    "azureml": ("azure", "aml"),
    "sagemaker": ("awssagemaker",),
    "vertex": ("vertexai",),
    "skypilot": ("sky",),
    "tao": ("nvidiatao",),
    "slurm": ("sbatch", "srun"),
}
_FILTER = "seccomp=/path/to/filter.json"
# The least that each reader takes for a job, and the restrictions that a change can lift from it.
_JOBS = {
    "docker": ("docker run $more IMAGE\n", f"--read-only --security-opt {_FILTER}"),
    "compose": (
        "services:\n  train: {image: IMAGE, $more}\n",
        f"read_only: true, security_opt: [{_FILTER}]",
    ),
    "kubernetes": (
        "apiVersion: v1\nkind: Pod\nspec: {containers: [{name: train, $more}]}\n",
        "securityContext: {readOnlyRootFilesystem: true}",
    ),
    "batch": (
        '{"containerProperties": {$more "image": "IMAGE"}}\n',
        '"readonlyRootFilesystem": true,',
    ),
    "metaflow": (
        "from metaflow import FlowSpec, batch, step\n"
        "class Flow(FlowSpec):\n    @batch()\n    @step\n    def train(self): ...\n",
        "",
    ),
    "azureml": (
        "command: train\ncompute: azureml:gpu\nresources: {instance_count: 1, $more}\n",
        f"docker_args: --read-only --security-opt {_FILTER} ",
    ),
    "sagemaker": ('{"AlgorithmSpecification": {"TrainingImage": "IMAGE"}}\n', ""),
    "vertex": ("workerPoolSpecs:\n- containerSpec: {imageUri: IMAGE}\n", ""),
    "skypilot": ("resources: {image_id: 'docker:IMAGE'}\nrun: train\n", ""),
    "tao": ('{"Mounts": []}\n', ""),
    "slurm": ("#!/bin/bash\n#SBATCH --nodes=1\nsrun train\n", ""),
    "toml": ("ranks = 2\n$more\n", 'read_only = true\nseccomp = "unconfined"'),
}
_DOCKER_RUN = "add to the `docker run`, before the image"
_SERVICE, _CONTAINER = "add to `services.train`", "add to `spec.containers[train]`"
# The gate proposes neither of these two, so a `Change` has no field for them.
_NO_FILTER = {
    "docker": Edit(_DOCKER_RUN, "--security-opt seccomp=unconfined", "sh"),
    "compose": Edit(_SERVICE, "security_opt:\n- seccomp=unconfined", "yaml"),
    "kubernetes": Edit(
        _CONTAINER, "securityContext:\n  seccompProfile:\n    type: Unconfined", "yaml"
    ),
    "azureml": Edit("add to `resources`", "docker_args: --security-opt seccomp=unconfined", "yaml"),
    "toml": Edit("add to the top level", 'seccomp = "unconfined"', "toml"),
}
_GPUS = {
    "docker": Edit(_DOCKER_RUN, "--gpus=$count", "sh"),
    "compose": Edit(_SERVICE, "gpus:\n- driver: nvidia\n  count: $count", "yaml"),
    "kubernetes": Edit(_CONTAINER, "resources:\n  limits:\n    nvidia.com/gpu: $count", "yaml"),
    "batch": Edit(
        "add to `containerProperties`",
        '"resourceRequirements": [{"type": "GPU", "value": "$count"}]',
        "json",
    ),
    "metaflow": Edit("add to `@batch` on the step `train`", "gpu=$count", "python"),
    "vertex": Edit(
        "add to `workerPoolSpecs[0]`", "machineSpec:\n  acceleratorCount: $count", "yaml"
    ),
    "skypilot": Edit("add to `resources`", "accelerators: TYPE:$count", "yaml"),
    "slurm": Edit(
        "add below the last #SBATCH line of the header", "#SBATCH --gres=gpu:$count", "sh"
    ),
    "toml": Edit("add to the top level", "gpus = $count", "toml"),
}


def platform_named(text: str) -> str:
    names = {alias: name for name in TITLES for alias in (name, *_ALIASES.get(name, ()))}
    if found := names.get("".join(filter(str.isalnum, text.lower()))):
        return found
    raise unknown("platform", text, TITLES)


def example(platform: str, change: Change) -> str:
    """The file that the edits for `change` speak of."""
    job, restrictions = _JOBS[platform]
    lifts = change.writable_root or change.default_filter
    return Template(job).substitute(more=restrictions if lifts else "")


def edits_for(platform: str, change: Change) -> list[Edit]:
    """Raises `Inexpressible`, as do the two below."""
    from harness.profiles.detection import jobs_in

    # No file can be beside this one, so no .env or override of the user's is read.
    path = Path(os.devnull, "job")
    (job,) = jobs_in(path, example(platform, change))
    for field in ("writable_root", "default_filter"):
        if not job.write(job.profile(path), Change(**{field: getattr(change, field)})):
            job.refuse(change, field)
    edits = job.write(job.profile(path), change)
    return [replace(edit, where=edit.where.replace(" on line 1", "")) for edit in edits]


def no_filter(platform: str) -> Edit:
    if platform not in _NO_FILTER:
        raise Inexpressible(f"{TITLES[platform]} has no field for the system-call filter")
    return _NO_FILTER[platform]


def gpus(platform: str, count: int) -> Edit:
    if platform not in _GPUS:
        raise Inexpressible(f"{TITLES[platform]} gives a job all the GPUs that its machine has")
    edit = _GPUS[platform]
    return replace(edit, text=Template(edit.text).substitute(count=count))
