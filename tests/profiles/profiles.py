"""Small profile files, written in one line of a test."""

import json
import textwrap
from pathlib import Path

import pytest

from harness.core.errors import InputError
from harness.profiles import read_profile

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SAMPLES = {file.name: file.read_text() for file in Path(__file__).parent.glob("samples/*.*")}


def table(*rows):
    """Of a file, and what `check` expects of it."""
    return pytest.mark.parametrize(("text", "expected"), rows, ids=range(len(rows)))


def read(text, select=None, name="job", settings=()):
    Path(name).write_text(textwrap.dedent(text))
    return read_profile(Path(name), select, settings)


def check(text, expected, select=None):
    """`assumed` and `dropped` are given as a piece of a note; an error as a piece of its text."""
    if isinstance(expected, str):
        with pytest.raises(InputError) as refusal:
            read(text, select)
        assert expected in str(refusal.value)
        return
    profile = read(text, select)
    for key, value in expected.items():
        if key in ("assumed", "dropped") and value:
            assert value in "\n".join(getattr(profile, key))
        else:
            assert getattr(profile, key) == value, key


def run(options):
    return f"docker run {options} trainer:1 python -m train\n"


def service(settings):
    return f"services:\n  app: {{image: 'trainer:1', {settings}}}\n"


def pod(container="", spec=""):
    containers = f"containers: [{{name: main, image: 'trainer:1', {container}}}]"
    return f"apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec: {{{containers}, {spec}}}\n"


def pod_with_shm(volume, container="", spec=""):
    mount = "volumeMounts: [{name: v, mountPath: /dev/shm}]"
    return pod(f"{mount}, {container}", f"volumes: [{{name: v, {volume}}}], {spec}")


def definition(platform="EC2", **container):
    properties = {"image": "trainer:1", **container}
    return json.dumps({"platformCapabilities": [platform], "containerProperties": properties})


def requires(**amounts):
    return [{"type": kind, "value": value} for kind, value in amounts.items()]


def flow(*decorators, before=""):
    lines = "".join(f"    @{decorator}\n" for decorator in (*decorators, "step"))
    return f"from metaflow import *\n{before}\nclass F(FlowSpec):\n{lines}    def fit(self): ...\n"


def azure(resources):
    return f"command: python train.py\ncompute: azureml:gpu\nresources: {{{resources}}}\n"


def tao(**options):
    return json.dumps({"Mounts": [], "DockerOptions": options})


def sbatch(options, body="srun python train.py"):
    return f"#!/bin/bash\n#SBATCH {options}\n{body}\n"


TRAIN_JOB = """\
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: llm}
spec:
  runtimeRef: {name: torch}
  trainer:
    numProcPerNode: 2
    env: [{name: NCCL_DEBUG, value: INFO}]
    resourcesPerNode:
      limits: {memory: 16Gi, nvidia.com/gpu: 2}
"""
RUNTIME = """\
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: torch}
spec:
  template:
    spec:
      replicatedJobs:
        - name: dataset-initializer
          template: {spec: {template: {spec: {containers: [{name: dataset-initializer}]}}}}
        - name: node
          template:
            spec:
              template:
                spec:
                  containers:
                    - name: node
                      env: [{name: NCCL_DEBUG, value: WARN}, {name: FROM_RUNTIME, value: "1"}]
                      volumeMounts: [{name: shm, mountPath: /dev/shm}]
                  volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}]
"""
_PATCH = (
    "volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}], "
    "containers: [{name: node, volumeMounts: [{name: shm, mountPath: /dev/shm}]}]"
)
OVERRIDES = {
    "2.0": f"  podSpecOverrides: [{{targetJobs: [{{name: node}}], {_PATCH}}}]\n",
    "2.1": f"  podTemplateOverrides: [{{targetJobs: [{{name: node}}], spec: {{{_PATCH}}}}}]\n",
    "2.2": "  runtimePatches:\n  - manager: example.org/me\n    trainingRuntimeSpec:\n"
    "      template:\n        spec:\n          replicatedJobs:\n          - name: node\n"
    f"            template: {{spec: {{template: {{spec: {{{_PATCH}}}}}}}}}\n",
}


def replicated(kind, key, container, **memory):
    roles = "".join(
        f"    {role}:\n      template:\n        spec:\n          containers:\n"
        f"          - {{name: {container}, resources: {{limits: {{memory: {size}}}}}}}\n"
        for role, size in memory.items()
    )
    head = f"apiVersion: kubeflow.org/v1\nkind: {kind}\nmetadata: {{name: j}}\n"
    return f"{head}spec:\n  {key}:\n{roles}"
