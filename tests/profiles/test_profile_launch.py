"""Launch commands: their ranks, variables and ulimits, wherever the command sits."""

import json
import shlex
from pathlib import Path

import pytest
from profiles import (
    GIB,
    RUNTIME,
    TRAIN_JOB,
    azure,
    check,
    definition,
    flow,
    pod,
    read,
    requires,
    sbatch,
    service,
    table,
)

from harness.profiles import write_change
from harness.profiles.profile import Change, Edit

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n"
FOUR_GPUS = "resources: {limits: {nvidia.com/gpu: 4}}"


def docker(command, options="--gpus 4"):
    return f"docker run {options} trainer:1 {command}\n"


def in_bash(script):
    return json.dumps(["bash", "-c", script])


PLACES = {
    "docker": lambda script: docker(f"bash -lc {shlex.quote(script)}"),
    "docker exec": lambda script: (
        docker("sleep infinity", "-d --name c --gpus 4")
        + f"docker exec c sh -ec {shlex.quote(script)}"
    ),
    "docker's input": lambda script: docker(f"bash -s <<'E'\n{script}\nE", "-i --gpus 4"),
    "compose": lambda script: service(f"gpus: '4', command: {in_bash(script.replace('$', '$$'))}"),
    "pod": lambda script: pod(f"{FOUR_GPUS}, command: {in_bash(script)}"),
    "ConfigMap": lambda script: (
        pod(
            f"{FOUR_GPUS}, command: [bash, /s/go], volumeMounts: [{{name: v, mountPath: /s}}]",
            "volumes: [{name: v, configMap: {name: c}}]",
        )
        + f"---\n{CONFIG_MAP}data: {{go: {json.dumps(script)}}}"
    ),
    "batch": lambda script: definition(
        command=["sh", "-c", script], resourceRequirements=requires(GPU="4")
    ),
    "azureml": lambda script: azure("docker_args: --gpus 4 ").replace(
        "python train.py", json.dumps(script)
    ),
    "sagemaker": lambda script: json.dumps(
        {
            "AlgorithmSpecification": {"ContainerEntrypoint": ["bash", "-c", script]},
            "ResourceConfig": {"InstanceType": "ml.g5.12xlarge"},
        }
    ),
    "vertex": lambda script: (
        "workerPoolSpecs:\n- machineSpec: {acceleratorCount: 4}\n"
        f"  containerSpec: {{command: {in_bash(script)}}}"
    ),
    "skypilot": lambda script: f"resources: {{accelerators: 'L4:4'}}\nrun: {json.dumps(script)}",
    "sbatch": lambda script: sbatch("--gres=gpu:4", script),
    "srun": lambda script: sbatch("--gres=gpu:4", f"srun bash -c {shlex.quote(script)}"),
    "here-document": lambda script: sbatch("--gres=gpu:4", f"srun bash <<'E'\n{script}\nE"),
    "written file": lambda script: sbatch("-G 4", f"cat >s.sh <<'E'\n{script}\nE\nsrun bash s.sh"),
    "toml": lambda script: f"gpus = 4\ncommand = {in_bash(script)}",
}


@pytest.mark.parametrize("place", PLACES)
def test_every_platform_reads_the_same_command_alike(place):
    script = (
        "ulimit -s 4096; N=3; export NCCL_DEBUG=WARN; LATER=1 python prepare.py\n"
        "cd /app && OMP_NUM_THREADS=$N exec torchrun --nproc_per_node=$N t.py; export AFTER=1"
    )
    found = read(PLACES[place](script))
    assert (found.ranks, found.ulimits["stack"]) == (3, (4096 * 1024,) * 2)
    assert found.env == {"NCCL_DEBUG": "WARN", "OMP_NUM_THREADS": "3"}
    assert read(PLACES[place]("deepspeed t.py")).ranks == 4


@pytest.mark.parametrize(
    ("command", "ranks", "nodes"),
    [
        ("torchrun --standalone --nproc-per-node 2 t.py --nproc-per-node 9", 2, None),
        ("/opt/bin/torchrun --nnode=2:4 --nproc 3 t.py", 3, 2),
        ("torchrun t.py", 1, None),
        ("torchrun --nproc_per_node=gpu t.py", 4, None),
        ("env CUDA_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node auto t.py", 2, None),
        ("env PET_NPROC_PER_NODE=3 PET_NNODES=2 torchrun t.py", 3, 2),
        ("python3 -u -m torch.distributed.launch --use_env --nproc_per_node 2 t.py", 2, None),
        ("conda run -n deepspeed torchrun --nproc_per_node 2 t.py", 2, None),
        ("timeout 9h nsys profile -o x uv run torchrun --nproc_per_node 2 t.py", 2, None),
        ("--nproc_per_node=2 t.py", 2, None),
        ("tune run --nproc_per_node 2 lora --config x", 2, None),
        ("accelerate launch --multi_gpu --num_processes 6 --num_machines 2 t.py", 3, 2),
        ("accelerate launch t.py --num_processes 9", 4, None),
        ("deepspeed --num_gpus=2 --num_nodes 3 t.py", 2, 3),
        ("deepspeed --include localhost:1,2,3 t.py", 3, None),
        ("composer -n 2 t.py", 2, None),
        ("fabric run t.py --devices 2", 2, None),
        ("env NPROC_PER_NODE=2 swift sft --model m", 2, None),
        ("llamafactory-cli train c.yaml", 4, None),
        ("horovodrun -np 6 -H a:3,b:3 python t.py", 3, 2),
        ("mpirun --allow-run-as-root --mca btl self,vader -n 3 python t.py -n 9", 3, None),
        ("mpirun --map-by ppr:2:node --hostfile h python t.py", 2, None),
        ("mpiexec -ppn 2 -genv A 1 -n 8 python t.py", 2, None),
        ("python fit.py --trainer.devices 3", 3, None),
        ("pip install deepspeed composer", None, None),
        ("python t.py --launcher torchrun -np 3", None, None),
    ],
)
def test_ranks_of_each_launcher(command, ranks, nodes):
    check(docker(command), {"ranks": ranks, "nodes": nodes, "dropped": ()})


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("torchrun --nproc_per_node $N t.py", "--nproc-per-node comes from $N"),
        ("torchrun $DIST_ARGS t.py", "options of torchrun come from $DIST_ARGS"),
        ("torchrun --nproc_per_node gpu t.py", "one for each GPU"),
        ("accelerate launch --config_file c.yaml t.py", "it is in c.yaml, which is not here"),
        ("mpirun -np 8 --hostfile h python t.py", "the hosts of mpirun are not in the file"),
        ("mpirun python t.py", "one for each slot or core"),
    ],
)
def test_ranks_that_cannot_be_told_are_said_to_be(command, why):
    check(docker(command, "--gpus all"), {"ranks": None, "unknown": (), "dropped": why})


def test_a_default_is_said_to_be_one():
    check(docker("torchrun t.py"), {"assumed": "torchrun has no --nproc-per-node"})
    check(docker("python t.py"), {"assumed": "the number of ranks is not read"})
    check(pod(), {"assumed": "the number of nodes is not read"})


def test_accelerates_own_file_is_read():
    Path("c.yaml").write_text("num_processes: 6\nnum_machines: 3\n")
    check(docker("accelerate launch --config_file c.yaml t.py"), {"ranks": 2})


def mpi_job(command, slots=4):
    return f"""\
        apiVersion: kubeflow.org/v2beta1
        kind: MPIJob
        spec:
          slotsPerWorker: {slots}
          mpiReplicaSpecs:
            Launcher:
              template:
                spec:
                  containers:
                  - name: l
                    env: [{{name: PASSED, value: a}}, {{name: KEPT, value: b}}]
                    command: {json.dumps(command.split())}
            Worker: {{replicas: 2, template: {{spec: {{containers: [{{name: w}}]}}}}}}
    """


def pytorch_job(command, spec=""):
    container = f"{{name: pytorch, {FOUR_GPUS}, command: {json.dumps(command.split())}}}"
    roles = f"{{Worker: {{template: {{spec: {{containers: [{container}]}}}}}}}}"
    return f"apiVersion: v1\nkind: PyTorchJob\nspec: {{pytorchReplicaSpecs: {roles}, {spec}}}"


def train_job(resources, more=""):
    trainer = f"{{resourcesPerNode: {{{resources}}}, {more}}}"
    return f"kind: TrainJob\nspec: {{runtimeRef: {{name: torch}}, trainer: {trainer}}}\n"


def torchrun_step(call):
    return flow("torchrun").replace("...", f"current.torch.run({call})")


@table(
    (
        mpi_job("mpirun -np 8 -x PASSED -x UCX_TLS=tcp -mca pml ob1 -mca plm_rsh_args -q python t"),
        {"ranks": 4, "env": {"PASSED": "a", "UCX_TLS": "tcp", "OMPI_MCA_pml": "ob1"}},
    ),
    (mpi_job("mpirun -np 4 python t.py"), {"ranks": 4}),
    (mpi_job("mpirun -np 4 --map-by node python t.py"), {"ranks": 2}),
    (mpi_job("mpirun python t.py", slots=3), {"ranks": 3}),
    (pytorch_job("torchrun t.py"), {"ranks": 4}),
    (pytorch_job("torchrun t.py", "nprocPerNode: '2'"), {"ranks": 2}),
    (pytorch_job("torchrun t.py", "elasticPolicy: {nProcPerNode: 3}"), {"ranks": 3}),
    (pytorch_job("python t.py"), {"ranks": None}),
    (train_job("limits: {cpu: 5}"), {"ranks": 5}),
    (train_job("limits: {cpu: 5}, requests: {cpu: 2500m}"), {"ranks": 3}),
    (train_job("limits: {cpu: 5, nvidia.com/gpu: 2}"), {"ranks": 2}),
    (train_job("", "command: [torchrun], args: [--nproc_per_node=7, t.py]"), {"ranks": 7}),
    (
        train_job("")
        + RUNTIME.replace("\nspec:", "\nspec:\n  mlPolicy: {mpi: {numProcPerNode: 6}}"),
        {"ranks": 6},
    ),
    (TRAIN_JOB + "    command: [python, t.py]", {"ranks": 2}),
    (torchrun_step("entrypoint='t.py', nproc_per_node=2 * 2"), {"ranks": 4}),
    (torchrun_step("torchrun_args={'nproc_per_node': 5}"), {"ranks": 5}),
    (torchrun_step("nproc_per_node=self.n"), {"dropped": "cannot tell the number of ranks"}),
    (azure("") + "distribution: {process_count_per_instance: 3}", {"ranks": 3}),
    (
        azure("").replace("python", "torchrun --nproc ${{ inputs.n }}") + "inputs: {n: 3}",
        {"ranks": 3},
    ),
    ("ranks = 2\ncommand = 'torchrun --nproc_per_node 8 t.py'", {"ranks": 2}),
)
def test_what_the_platform_tells_the_launcher(text, expected):
    check(text, expected)


@table(
    (sbatch("-N 2", "srun --ntasks-per-node=$((2 * 3)) python t.py"), {"ranks": 6, "nodes": 2}),
    (sbatch("-N 2 -n 8", "srun -N1 -n2 python t.py"), {"ranks": 2, "cpus": 4}),
    (sbatch("-n 24 --gres=gpu:4 --gpus-per-task=2"), {"ranks": 2, "nodes": 12, "gpus": 4}),
    (sbatch("-N 2 --ntasks-per-node 3", "mpirun python t.py"), {"ranks": 3}),
    (sbatch("-N 2", "mpirun -np 6 python t.py"), {"ranks": 3}),
    (sbatch("--ntasks-per-node 4", "python t.py"), {"ranks": None, "assumed": "no srun or mpirun"}),
    (
        sbatch("--ntasks-per-node 2", "srun torchrun --nproc_per_node 2 t.py"),
        {"ranks": 4, "assumed": "each of a node's 2 tasks"},
    ),
    (
        sbatch(
            "-N 3 -c 5 --gres=gpu:a100:2",
            "export T=$SLURM_CPUS_PER_TASK W=$((SLURM_NNODES * SLURM_GPUS_ON_NODE))\n"
            "srun torchrun --nproc_per_node ${SLURM_GPUS_PER_NODE:-7} t.py",
        ),
        {"env": {"T": "5", "W": "6"}, "ranks": 7},
    ),
    (
        sbatch("-N 1", "export GO='torchrun --nproc_per_node 3'\nsrun sh -c '$GO t.py'"),
        {"ranks": 3},
    ),
    (sbatch("-N 1", "GO='torchrun --nproc_per_node 3'\nsrun sh -c '$GO t.py'"), {"ranks": None}),
    (sbatch("-N 1", "LC_ALL=C sort x\nA=1 srun python t.py"), {"env": {"A": "1"}}),
    (sbatch("-N 1", "export A=1\nsrun --export=B=2 python t.py"), {"env": {"B": "2"}}),
    (sbatch("-N 2", "srun docker run x python t.py"), {"nodes": 2, "assumed": "Slurm's limits"}),
    (sbatch("-N 1", "module load cuda\npython t.py"), {"assumed": "the modules"}),
    (sbatch("-N 1", "srun sh -c 'cd $D; A=1 bash go.sh; mkdir $E'"), {"env": {"A": "1"}}),
    (sbatch("-N 1", "A=1 ./a.out; export B=2; date"), {"env": {"A": "1"}}),
    (sbatch("--ntasks-per-node 4", "srun python t.py --trainer.devices=4"), {"ranks": 4}),
    (sbatch("--mem 9G", "srun python a.py\nsrun --mem 1G python b.py"), {"memory": 9 * GIB}),
    (sbatch("--mem 9G", "python a.py\nsbatch --mem 1G b.sh"), {"memory": 9 * GIB}),
    (
        sbatch("-N 1", "python prepare_train.py --split train\nexport A=1\npython main.py"),
        {"env": {"A": "1"}},
    ),
    (sbatch("--exclusive"), {"gpus": "all", "needs_gpus": False, "cpus": None}),
    (sbatch("--exclusive --gres=gpu:2"), {"gpus": 2, "needs_gpus": True}),
    (sbatch("--exclusive=user -c 2 --mem-per-cpu=1G"), {"gpus": 0, "cpus": 2, "memory": 2 * GIB}),
    (
        sbatch("-c 4 --mem 9G", "srun --exclusive --mem 2G python t.py"),
        {"cpus": 4, "memory": 2 * GIB},
    ),
    (sbatch("--ntasks-per-node=$T -c 2"), {"cpus": None, "dropped": "cannot tell the number of"}),
    (
        "G=${G:-8}\nsrun -p $1 --gres=gpu:$G -n 16 --ntasks-per-node=$G python -u train.py",
        {"platform": "slurm", "gpus": 8, "ranks": 8, "nodes": 2},
    ),
    ("sbatch --mem=2G --wrap 'torchrun --nproc_per_node 2 t.py'", {"memory": 2 * GIB, "ranks": 2}),
    ("M=3\nsbatch <<E\n#!/bin/sh\n#SBATCH --mem=${M}G\nsrun t\nE", {"memory": 3 * GIB}),
)
def test_slurms_steps_and_variables(text, expected):
    check(text, expected)


def in_a_shell(script, options=""):
    return docker(f"bash -c {shlex.quote(script)}", options)


@table(
    (
        in_a_shell("torchrun --nproc 8 a.py && torchrun --nproc 1 b.py"),
        {"ranks": 8, "assumed": "the job is `a.py`"},
    ),
    (in_a_shell("export PYTHONPATH=/a${PYTHONPATH:+:$PYTHONPATH}; python t.py"), {"env": {}}),
    (in_a_shell("export D=~/d; python t.py"), {"env": {}, "dropped": "comes from $HOME"}),
    (docker("env -u A C=3 python t.py", "-e A=1 -e B=2"), {"env": {"B": "2", "C": "3"}}),
    (docker("env -i C=3 python t.py", "-e A=1"), {"env": {"C": "3"}}),
    (in_a_shell("ulimit -l unlimited; python t.py"), {"assumed": "the node's hard limit allows"}),
    (
        in_a_shell("ulimit -n 99; python t.py", "--ulimit nofile=9"),
        {"ulimits": {"nofile": (9, 9)}, "dropped": "above the container's"},
    ),
)
def test_what_a_command_does_on_its_way(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "change", "count"),
    [
        (in_a_shell("export A=1; python t.py", "-e A=1"), Change(env={"A": None}), 2),
        (
            in_a_shell("ulimit -n 9; t", "--ulimit nofile=9"),
            Change(ulimits={"nofile": (99, 99)}),
            2,
        ),
        (sbatch("-N 1", "srun --export=NONE python t.py"), Change(env={"A": "1"}), 2),
    ],
)
def test_a_fix_goes_to_both_places_that_decide(text, change, count):
    assert len(write_change(read(text), change)) == count


SETS_ALL = pod(
    "env: [{name: A, value: outer}], command: "
    + in_bash("ulimit -n 64; export A=1 B=2; torchrun t.py")
)


@pytest.mark.parametrize(
    ("change", "places"),
    [
        (Change(env={"B": "3"}), ["replace what sets `B` in the job's command"]),
        (Change(env={"B": None}), ["remove what sets `B` from the job's command"]),
        (
            Change(env={"A": None}),
            ["remove `spec.containers[main].env`", "remove what sets `A` from the job's command"],
        ),
        (Change(env={"C": "3"}), ["add to `spec.containers[main].env`"]),
    ],
)
def test_a_fix_goes_to_the_command_where_that_would_undo_any_other(change, places):
    assert [edit.where for edit in write_change(read(SETS_ALL), change)] == places


def test_a_pods_ulimit_can_be_fixed_where_its_command_sets_it():
    where = "replace the `ulimit` for nofile in the job's command"
    edits = write_change(read(SETS_ALL), Change(ulimits={"nofile": (99, 99)}))
    assert edits == [Edit(where, "ulimit -n 99", "sh")]


def test_a_command_changes_one_side_of_the_containers_ulimit():
    text = docker("sh -c 'ulimit -Sn 50; python t.py'", "--ulimit nofile=10:99")
    check(text, {"ulimits": {"nofile": (50, 99)}})
