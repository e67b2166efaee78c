"""SageMaker, Vertex AI and SkyPilot."""

import json
from pathlib import Path

import pytest
from profiles import GIB, MIB, check, read, table

from harness.profiles import write_change
from harness.profiles.profile import Change, Edit, Inexpressible


def request(kind="ml.p4d.24xlarge", **more):
    machines = {"InstanceType": kind, "InstanceCount": 3}
    return json.dumps({"AlgorithmSpecification": {}, "ResourceConfig": machines, **more})


def estimator(arguments, before=""):
    return f"import sagemaker\n{before}\njob = PyTorch(entry_point='t.py', {arguments})\n"


FOUR = "instance_type='ml.g5.12xlarge'"
GROUPS = [
    {"InstanceGroupName": "data", "InstanceType": "ml.c5.large", "InstanceCount": 4},
    {"InstanceGroupName": "dnn", "InstanceType": "ml.p3.8xlarge", "InstanceCount": 2},
]
IN_A_FUNCTION = """\
from sagemaker.train import ModelTrainer
def main(count):
    size = "ml.g6.48xlarge"
    compute = Compute(instance_type=size, instance_count=count)
    ModelTrainer(compute=compute, distributed=Torchrun(process_count_per_node=2))
"""


@table(
    (
        request(Environment={"A": "1"}),
        {"platform": "sagemaker", "gpus": 8, "nodes": 3, "ranks": None, "env": {"A": "1"}},
    ),
    (request(), {"shm": "host", "command": ("train",), "assumed": "documents no figure"}),
    (request(HyperParameters={"sagemaker_torch_distributed_enabled": "true"}), {"ranks": 8}),
    (request("ml.m5.large"), {"gpus": 0, "unknown": ()}),
    (request("ml.p9.large"), {"gpus": 0, "dropped": "cannot tell the GPUs"}),
    (request(ResourceConfig={"InstanceGroups": GROUPS}), {"gpus": 4, "selected": "dnn"}),
    (f'{{"Steps": [{{"Arguments": {request()}}}]}}', {"gpus": 8}),
    (estimator(f"{FOUR}, distribution={{'pytorchddp': {{'enabled': True}}}}"), {"ranks": 4}),
    (estimator(f"{FOUR}, distribution={{'pytorchddp': {{'enabled': False}}}}"), {"ranks": None}),
    (
        estimator(
            f"{FOUR}, distribution={{'mpi': M}}",
            "M = dict(enabled=True, processes_per_host=2, custom_mpi_options='-x A=1')",
        ),
        {"ranks": 2, "env": {"A": "1"}},
    ),
    (estimator(f"{FOUR}, distribution=pick()"), {"dropped": "cannot tell the number of ranks"}),
    (estimator("instance_type=args.kind"), {"dropped": "cannot tell the GPUs"}),
    (estimator("**settings()"), {"dropped": "cannot tell the GPUs"}),
    (estimator("instance_type='local_gpu'"), {"shm": 64 * MIB, "gpus": "all"}),
    (estimator("environment={'A': '1', **more}"), {"env": {"A": "1"}, "dropped": "are computed"}),
    (f"import boto3\nclient.create_training_job(**{request()})", {"gpus": 8, "nodes": 3}),
    (IN_A_FUNCTION, {"gpus": 8, "ranks": 2, "nodes": None}),
)
def test_sagemaker(text, expected):
    check(text, expected)


POOL = (
    "{machineSpec: {acceleratorType: NVIDIA_L4, acceleratorCount: 2}, replicaCount: %s, "
    "containerSpec: {command: [torchrun, --nproc_per_node=gpu], env: [{name: A, value: '1'}]}}"
)
POOLS = f"workerPoolSpecs: [{POOL % 1}, {POOL % 3}, {{replicaCount: 9}}]\n"
GCLOUD = "gcloud ai custom-jobs create --region r "
SDK = "from google.cloud import aiplatform\n"


@table(
    (POOLS, {"platform": "vertex", "gpus": 2, "ranks": 2, "nodes": 4, "env": {"A": "1"}}),
    (f"jobSpec: {{workerPoolSpecs: {POOL % 1}}}", {"gpus": 2, "nodes": 1, "shm": "host"}),
    (POOLS.replace("NVIDIA_L4", "TPU_V3"), {"gpus": 0}),
    (
        f"N=4\n{GCLOUD} --worker-pool-spec=accelerator-type=T,accelerator-count=$N "
        "--worker-pool-spec replica-count=2,accelerator-type=T,accelerator-count=$N "
        "--command=deepspeed,t.py",
        {"gpus": 4, "ranks": 4, "nodes": 3, "entrypoint": ("deepspeed", "t.py")},
    ),
    (GCLOUD + "--worker-pool-spec=machine-type=m,accelerator-count=4", {"gpus": 0}),
    (f"cat > c.yaml <<E\n{POOLS}E\n{GCLOUD} --config=c.yaml", {"gpus": 2}),
    (GCLOUD + "--config absent.yaml", "are in absent.yaml, which is not here"),
    (
        SDK + "P = [{'machine_spec': {'accelerator_count': 8}, 'replica_count': 1}]\n"
        "aiplatform.CustomJob(worker_pool_specs=P).run(sync=True)",
        {"gpus": 8, "nodes": 1},
    ),
    (
        SDK + "job = aiplatform.CustomContainerTrainingJob(command=['deepspeed', 't.py'])\n"
        "job.run(replica_count=2, accelerator_count=4, environment_variables={'A': '1'})",
        {"gpus": 4, "ranks": 4, "nodes": 2, "env": {"A": "1"}},
    ),
)
def test_vertex_ai(text, expected):
    check(text, expected)


def task(resources="", more=""):
    run = "torchrun --nproc_per_node=$SKYPILOT_NUM_GPUS_PER_NODE t.py"
    return f"resources: {{{resources}}}\n{more}\nrun: {run}\n"


IN_DOCKER = "image_id: 'docker:trainer:1'"


@table(
    (
        task("accelerators: 'A100:8', memory: 32+", "num_nodes: 2\nenvs: {A: 1, B: }"),
        {"platform": "skypilot", "gpus": 8, "ranks": 8, "nodes": 2, "memory": None, "shm": "host"},
    ),
    (task(more="envs: {A: 1, B: }\nsecrets: {C: x}"), {"env": {"A": "1"}, "dropped": "variable C"}),
    (task("accelerators: {H100: 2}"), {"gpus": 2}),
    (task("accelerators: {'L4:2', 'T4:4'}"), {"gpus": 2, "assumed": "gets the first"}),
    (task("any_of: [{accelerators: 'T4:0.5'}, {accelerators: 'L4:4'}]"), {"gpus": 1}),
    (task("accelerators: 'nvidia:80GB+'"), {"gpus": 1}),
    (task("accelerators: tpu-v4-8"), {"gpus": 0}),
    (task(IN_DOCKER), {"shm": "host", "seccomp": "default", "ulimits": {"nofile": (1 << 20,) * 2}}),
    (task(IN_DOCKER, "config: {docker: {run_options: [--shm-size 2g]}}"), {"shm": 2 * GIB}),
    (
        task(f"infra: k8s, {IN_DOCKER}", "config: {docker: {run_options: [--shm-size 2g]}}"),
        {"shm": "host", "assumed": "only requests"},
    ),
    (
        task("cloud: kubernetes", "config: {kubernetes: {pod_config: {spec: {containers: [%s]}}}}")
        % "{resources: {limits: {memory: 4Gi}}}",
        {"shm": 4 * GIB, "memory": 4 * GIB},
    ),
    (task("instance_type: p3.8xlarge"), {"gpus": 4}),
    (task("accelerators: 'L4:2'").replace("run: ", "run: docker run x "), {"ranks": 2}),
    ("envs: {S: 3g}\nrun: docker run --shm-size $S trainer:1", {"shm": 3 * GIB}),
    (
        "name: all\n---\nname: prepare\nrun: ls\n---\nname: big\n" + task("accelerators: L4"),
        {"selected": "big"},
    ),
)
def test_skypilot(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (request(), Edit("add to the top level", '"Environment": {"B": "2"}', "json")),
        (
            estimator(FOUR),
            Edit(
                "add to the arguments in `PyTorch(...)` on line 3",
                'environment={"B": "2"}',
                "python",
            ),
        ),
        (
            f"workerPoolSpecs: [{POOL % 1}]",
            Edit(
                "add to `workerPoolSpecs[0].containerSpec.env`", '- name: B\n  value: "2"', "yaml"
            ),
        ),
        (task(), Edit("add to the top level", 'envs:\n  B: "2"', "yaml")),
    ],
)
def test_a_variable_can_be_fixed_and_shm_cannot(text, edit):
    assert write_change(read(text), Change(env={"B": "2"})) == [edit]
    with pytest.raises(Inexpressible, match="no field for the size of /dev/shm"):
        write_change(read(text), Change(shm=GIB))


def test_a_script_of_the_sdk_is_never_run():
    read(estimator("instance_type=open('ran', 'w')", "open('ran', 'w')"))
    assert not Path("ran").exists()
