"""The trainer among other containers, and inside the objects and scripts that wrap it."""

import json
import textwrap

from profiles import GIB, MIB, check, pod, replicated, run, sbatch, service, table

TRAINER = replicated("PyTorchJob", "pytorchReplicaSpecs", "pytorch", Worker="8Gi")
LIMITS = "resources: {limits: {memory: 8Gi}}"
EIGHT = {"memory": 8 * GIB}


def services(**settings):
    return "services:\n" + "".join(f"  {name}: {{{text}}}\n" for name, text in settings.items())


@table(
    (pod(LIMITS.replace("8", "1")) + "---\n" + TRAINER, {**EIGHT, "assumed": "by its kind"}),
    (services(store="image: 'redis:7'", app="mem_limit: 8g"), {**EIGHT, "assumed": "helpers"}),
    (services(a="mem_limit: 1g", b="mem_limit: 8g, command: torchrun t.py"), EIGHT),
    (services(a="command: python serve.py", b="mem_limit: 8g, command: python fit.py"), EIGHT),
    (services(postgres="shm_size: wrong", app="mem_limit: 8g"), EIGHT),
    (services(a="mem_limit: wrong", b="mem_limit: 8g"), "services.a.mem_limit is 'wrong'"),
    (
        services(a="environment: [RANK=0]", b="environment: [RANK=1]"),
        {"env": {"RANK": "0"}, "assumed": "that have the same limits; --select also takes b"},
    ),
    (services(train_a="mem_limit: 1g", train_b="mem_limit: 8g"), "--select: train_a, train_b"),
    ("docker run --gpus all x nvidia-smi -L\n" + run('-m 8g --gpus "$G"'), EIGHT),
    ("docker run -m 1g x python -c 1\ndocker run -m 8g x sleep 9", EIGHT),
    (sbatch("-N 1", "srun -n 4 ./go.sh\nsrun python check.py"), {"ranks": 4, "assumed": "not 4"}),
    (services(mlflow_job="mem_limit: 8g, gpus: all", db=""), EIGHT),
    (f"cat >m.yml <<E\n{services(grafana='')}E\n" + run("-m 8g"), EIGHT),
    (run("-m 8g") + "gcloud ai custom-jobs create --config absent.yaml", EIGHT),
    ("#SBATCH --mem=8G\npython - <<EOF\nimport boto3\nEOF\nsrun python t.py", EIGHT),
    ("run: docker run -d redis; torchrun t.py", {"platform": "skypilot"}),
    ("docker run -m 1g x a\ndocker run -m 8g --gpus device=$1 x b", EIGHT),
    (f'if [ -n "$SMALL" ]; then {run("-m 1g")} else {run("-m 8g")} fi', EIGHT),
    (
        f"case ${{1:-help}} in go) {run('-m 8g')};; *) echo no;; esac",
        {"assumed": "what it needs to get to line 1"},
    ),
    (f'go() {{ {run("-m 8g")} }}\n"$@"', EIGHT),
    (f"ssh node {json.dumps(run('-m 8g').strip())}", EIGHT),
)
def test_the_trainer_is_picked_where_that_is_plain(text, expected):
    check(text, expected)


@table(
    ('M=$1\n[ -z "$M" ] && { echo usage; exit 1; }\n' + run("-m ${M:-1g}"), {"memory": None}),
    ("M=$1\n" + run("-m ${M:-1g}"), {"memory": GIB, "assumed": "$1 is not set"}),
    (
        'M=1g\nif [ "$1" = big ]; then M=8g; fi\n' + run("-m $M"),
        {"assumed": "$M keeps its default"},
    ),
    ("O=(-m 1g)\nif x; then O+=(-u 1); else O+=(-u 2); fi\n" + run('"${O[@]}"'), {"memory": GIB}),
    ("N=1\nfor x in a b; do N=$((N + 1)); done\n" + run("-m ${N}g"), {"memory": None}),
    ('E=""\nO=(--name "$E" --shm-size 2g)\n' + run('"${O[@]}"'), {"shm": 2 * GIB}),
    ("D=`dirname \\`which x\\``\n" + run("-m 1g"), {"memory": GIB}),
    ("docker run --shm-size 2g <your image> python t.py", {"shm": 2 * GIB}),
    ("export $(cat .env)\nsrun python t.py", {"dropped": "the variables that come from $(cat)"}),
)
def test_what_a_script_leaves_open(text, expected):
    check(text, expected)


def argo(template, spec=""):
    head = "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nspec:\n"
    return (
        f"{head}  {spec}\n  templates:\n  - {{name: all, dag: {{}}}}\n  - {{name: t, {template}}}\n"
    )


def ray(worker):
    head = "{template: {spec: {containers: [{name: head}]}}}"
    group = f"{{groupName: g, template: {{spec: {{containers: [{{name: w, {worker}}}]}}}}}}"
    cluster = f"{{headGroupSpec: {head}, workerGroupSpecs: [{group}]}}"
    env = json.dumps("env_vars: {A: '1'}")
    return f"kind: RayJob\nspec: {{rayClusterSpec: {cluster}, runtimeEnvYAML: {env}}}"


VOLCANO = f"""\
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
spec:
  tasks:
  - name: mpimaster
    template: {{spec: {{containers: [{{name: m, command: [mpiexec, -np, '6', python, t.py]}}]}}}}
  - name: mpiworker
    replicas: 2
    template: {{spec: {{containers: [{{name: w, {LIMITS}}}]}}}}
"""
CLOUDFORMATION = """\
Resources:
  Bucket: {Type: "AWS::S3::Bucket"}
  Fit:
    Type: AWS::Batch::JobDefinition
    Properties:
      ContainerProperties:
        ResourceRequirements: [{Type: MEMORY, Value: !Ref Memory}]
        LinuxParameters: {SharedMemorySize: 512}
"""
MEMORY_PARAMETER = "container: {resources: {limits: {memory: '{{workflow.parameters.m}}'}}}"
PATCH = json.dumps(f"containers: [{{name: main, {LIMITS}}}]")


@table(
    (argo(f"container: {{{LIMITS}}}"), EIGHT),
    (argo("script: {command: [bash], source: 'torchrun --nproc_per_node 3 t.py'}"), {"ranks": 3}),
    (argo(MEMORY_PARAMETER, "arguments: {parameters: [{name: m, value: 8Gi}]}"), EIGHT),
    (argo(MEMORY_PARAMETER), {"memory": None, "dropped": "comes from the parameter m"}),
    (argo(f"container: {{image: x}}, podSpecPatch: {PATCH}"), EIGHT),
    (argo("container: {image: x}, podSpecPatch: '{{x}}'"), {"dropped": "podSpecPatch"}),
    (argo(f"resource: {{manifest: {json.dumps(TRAINER)}}}"), EIGHT),
    (
        "apiVersion: tekton.dev/v1\nkind: Task\nspec:\n  steps:\n"
        "  - {name: s, computeResources: {limits: {memory: 8Gi}}, script: 'composer -n 2 t.py'}",
        {**EIGHT, "ranks": 2},
    ),
    (
        "kind: AppWrapper\nspec:\n  components:\n  - template:\n"
        + textwrap.indent(TRAINER, " " * 6),
        EIGHT,
    ),
    (ray(LIMITS), {"shm": 8 * GIB, "env": {"A": "1"}, "assumed": "KubeRay"}),
    (ray(LIMITS.replace("limits", "requests")), {"shm": 8 * GIB, "memory": None}),
    (VOLCANO, {**EIGHT, "ranks": 3, "nodes": 2}),
    (CLOUDFORMATION, {"shm": 512 * MIB, "dropped": "a function of CloudFormation"}),
    (f"#!/bin/sh\nM=8Gi\nkubectl apply -f - <<E\n{pod(LIMITS.replace('8Gi', '$M'))}E", EIGHT),
    (pod(f"resources: {{}}, {LIMITS}"), {**EIGHT, "assumed": "written twice, and the last counts"}),
    ("command: go\ncompute: c\nservices: {jupyter: {type: jupyter_lab}}", {"platform": "azureml"}),
    (service("environment: {A: '{{ a }}'}"), {"env": {}, "dropped": "comes from a template"}),
)
def test_a_wrapped_job_is_read(text, expected):
    check(text, expected)
