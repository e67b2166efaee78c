"""Each platform's units, defaults and traps. A string is a piece of the error that is expected."""

import json
from pathlib import Path
from unittest.mock import ANY

import pytest
from profiles import (
    GIB,
    MIB,
    OVERRIDES,
    RUNTIME,
    SAMPLES,
    TRAIN_JOB,
    azure,
    check,
    definition,
    flow,
    pod,
    pod_with_shm,
    read,
    replicated,
    requires,
    run,
    sbatch,
    service,
    table,
    tao,
)

MB = 1_000_000
DEFAULTS = {"shm": 64 * MIB, "memory": None, "cpus": None, "pids": None, "assumed": "64 MiB"}
ALL_PLATFORMS = {
    "train.sh": "docker",
    "compose.yaml": "compose",
    "job.yaml": "kubernetes",
    "batch.json": "batch",
    "flow.py": "metaflow",
    "azure.yaml": "azureml",
    "tao_mounts.json": "tao",
    "train.sbatch": "slurm",
    "profile.toml": "toml",
}


@pytest.mark.parametrize(("sample", "platform"), ALL_PLATFORMS.items())
def test_a_sample_is_known_by_its_content_however_it_is_saved(sample, platform):
    profile = read(SAMPLES[sample])
    assert profile.platform == platform
    assert profile.shm == ("host" if platform == "slurm" else 2 * GIB)
    assert profile.memory == (None if platform == "tao" else 16 * GIB)
    assert profile.env == {"NCCL_DEBUG": "INFO", "OMP_NUM_THREADS": "4"}
    assert "horse" not in repr(profile)
    assert read("\ufeff" + SAMPLES[sample].replace("\n", "\r\n")) == profile


@table(
    (run(""), {**DEFAULTS, "seccomp": "default", "cap_add": (), "ulimits": {}, "dropped": ()}),
    (run("-m8g"), {"memory": 8 * GIB, "swap": 0, "assumed": "as much again"}),
    (run("-itm 8GB --shm-size 1.5GiB"), {"memory": 8 * GIB, "shm": 1536 * MIB}),
    (run("-m 8Gi"), "--memory is '8Gi'"),
    (run("-m 512"), "only 512 bytes"),
    (run("--shm-size 64"), {"shm": 64, "assumed": "check its unit"}),
    (run("-m 0 --shm-size 0 --cpus 0 --pids-limit -1"), DEFAULTS),
    (run("-m 8g --memory-swap 10g"), {"swap": 2 * GIB}),
    (run("-m 8g --memory-swap=-1 --oom-kill-disable"), {"swap": -1, "oom_killer": False}),
    (run("-m 8g --memory-swap 4g"), "below the limit on memory"),
    (run("--memory-reservation 8g -c 512"), DEFAULTS),
    (run("--shm-size 1g --ipc host"), {"shm": "host"}),
    (run("--shm-size 1g -v /dev/shm:/dev/shm/"), {"shm": "host"}),
    (run("--shm-size 1g -v /dev:/dev"), {"shm": "host"}),
    (run("--shm-size 1g -v /dev/shm:/data"), {"shm": GIB, "volumes": ("/data",)}),
    (run("--shm-size 1g --mount type=tmpfs,dst=/dev/shm,tmpfs-size=2g"), {"shm": 2 * GIB}),
    (run("--gpus 2"), {"gpus": 2}),
    (run("--gpus device=2"), {"gpus": 1}),
    (run("--gpus all"), {"gpus": "all"}),
    (run("""--gpus '"device=0,1,5"'"""), {"gpus": 3}),
    (run('--gpus "device=0,1"'), "inner quotes"),
    (run("--runtime=nvidia -e NVIDIA_VISIBLE_DEVICES=0,1"), {"gpus": 2}),
    (run("--ulimit nofile=9:5"), "above the hard one"),
    (run("--read-only=false --privileged=false"), {"read_only": False, "dropped": ()}),
    (run("--shm_size 1g"), "Did you mean --shm-size?"),
    (run("--pod p --shm-size 1g"), {"shm": GIB, "dropped": "--pod"}),
    (run("\N{EN DASH}shm-size 1g"), "ends before its image; line 1 has an en dash (U+2013)"),
    (run("--rm \\\n# a comment\n--shm-size 1g"), "ends before its image"),
    (run("--rm \\ \n--shm-size 1g"), "line 1 has a blank after its backslash"),
    (run("`\n--shm-size 1g `\n"), "PowerShell"),
    (run("--rm `# why` \\\n--shm-size 1g"), {"shm": GIB, "dropped": ()}),
    ("NV_GPU=0,1 nvidia-docker run trainer:1", {"gpus": 2}),
    ("NV_GPU=$G nvidia-docker run trainer:1", {"gpus": 0, "dropped": "cannot tell the GPUs"}),
    (
        "podman run --read-only -u 7 trainer:1",
        {"pids": 2048, "volumes": ("/tmp",), "stand_ins": {"USER": ANY}},
    ),
    (
        "podman run --read-only --read-only-tmpfs=false --pids-limit 0 -u 7 --passwd=false x",
        {"pids": None, "volumes": (), "stand_ins": {}},
    ),
    ("podman run --device nvidia.com/gpu=all trainer:1", {"gpus": "all"}),
    ("/usr/bin/docker --context lab container run -m 1g trainer:1", {"memory": GIB}),
    ("docker run trainer:1 mpirun -np 4 python t.py --memory 1g", {"memory": None, "ranks": 4}),
)
def test_docker_run(text, expected):
    check(text, expected)


@table(
    ("S=1g\n" + run("--shm-size ${S}") + "S=2g", {"shm": GIB}),
    (run("--shm-size ${S:-${T:-1g}}"), {"shm": GIB, "assumed": "$S is not set"}),
    (': "${S:=1g}"\n' + run("--shm-size $S"), {"shm": GIB}),
    ("S=\n" + run("--shm-size ${S:-1g} -e A=${S-x}"), {"shm": GIB, "env": {"A": ""}}),
    ('O="-m 1g"\nO+=" --cpus 2"\n' + run("$O"), {"memory": GIB, "cpus": 2}),
    ("O=()\nO+=(-e 'A=b c')\n" + run('"${O[@]}"'), {"env": {"A": "b c"}}),
    ("declare -a O=()\n" + run('"${O[@]}" -m 1g'), {"memory": GIB}),
    ("N=2\n" + run("-m $((N * (1 + 1)))g"), {"memory": 4 * GIB}),
    (run("-u `id -u`:$(id -g) -v $(pwd):/w -m 1g"), {"user": "1000:1000", "memory": GIB}),
    (run("-e 'A=$B' -e \"C=\\$D\" -e E=#f"), {"env": {"A": "$B", "C": "$D", "E": "#f"}}),
    ("if x; then S=1g; else S=2g; fi\n" + run("-m $S"), {"dropped": "cannot tell --memory"}),
    ("S=1g\n[ -f big ] && S=2g\n" + run("-m $S"), {"dropped": "cannot tell --memory"}),
    ("S=1g\ncase $1 in -m) S=$2;; esac\n" + run("-m $S"), {"memory": GIB, "assumed": "default"}),
    ("O=(-m 1g)\nif x; then O+=(--gpus 1); fi\n" + run("${O[@]}"), {"gpus": 1, "memory": GIB}),
    ("S=1g\nfor S in 2g 3g; do\n" + run("-m $S") + "done", {"dropped": "cannot tell --memory"}),
    ("cat <<EOF\ndon't docker run -m 9g x\nEOF\n" + run("-m 1g"), {"memory": GIB}),
    ("ID=$(docker run -d -m 1g trainer:1)", {"memory": GIB}),
    ("C=\"docker run -m 1g -e 'A=b c' trainer:1\"\neval $C", {"env": {"A": "b c"}}),
    ("sudo bash -c 'docker run -m 1g trainer:1'", {"memory": GIB}),
    ("main() {\n  local m=1g\n" + run("-m $m") + "}\nmain", {"memory": GIB}),
    ("docker run $EXTRA_ARGS -m 1g $IMAGE -m x", {"memory": GIB, "dropped": "$EXTRA_ARGS"}),
    ("export A=1\nB=2\nC=3 " + run("-e A -e B -e C"), {"env": {"A": "1", "C": "3"}}),
    (". ./site.sh\n" + run(""), {"assumed": "site.sh, which the script sources, is not read"}),
    (run("-e 'A=b"), "still open at line 1"),
    (run("-m 1g") + run("-m 2g"), "--select: line-1, line-2"),
    (run("--name db") + run("--name train -m 1g"), {"memory": GIB, "selected": "train"}),
    (sbatch("--mem 9G", run("-m 1g")), {"platform": "docker", "memory": GIB}),
)
def test_shell(text, expected):
    check(text, expected)


GPU = "deploy: {resources: {reservations: {memory: 1g, devices: [{capabilities: [gpu], %s}]}}}"


@table(
    (service("build: {shm_size: 9g}, mem_reservation: 1g"), DEFAULTS),
    (service("shm_size: 1073741824, mem_limit: 8G"), {"shm": GIB, "memory": 8 * GIB}),
    (service("mem_limit: 1g, deploy: {resources: {limits: {memory: 1024M}}}"), {"memory": GIB}),
    (service("mem_limit: 1g, deploy: {resources: {limits: {memory: 2g}}}"), "differ"),
    (service("shm_size: 1g, ipc: 'service:other'"), {"shm": "host"}),
    (service("volumes: [{type: tmpfs, target: /dev/shm, tmpfs: {size: 1g}}]"), {"shm": GIB}),
    (service("user: 10:10"), {"user": "10:10"}),
    (service("user: 0"), {"user": "0"}),
    (service("environment: {A: no, B: 1:30, C: ''}"), {"env": {"A": "no", "B": "1:30", "C": ""}}),
    (
        service("environment: {A: False, B: 1.10, C: '1.10'}"),
        {"env": {"A": "false", "B": "1.1", "C": "1.10"}},
    ),
    (service("pids_limit: 0100"), "leading zero"),
    (service("shm_size: [1g]"), "services.app.shm_size is not a single value"),
    (service("shm_size: 1g, shm_size: 2g"), "written twice"),
    (service("ulimits: {nofile: {soft: 1}}"), "incomplete"),
    (service(GPU % ""), {"gpus": "all", "memory": None}),
    (service(GPU % "device_ids: ['0', '3']"), {"gpus": 2}),
    (service("gpus: all"), {"gpus": "all"}),
    (service("command: go\xa0on, user: 7"), {"command": ("go", "on")}),
    (service("\xa0shm_size: 1g"), "a key on line 2 has a no-break space (U+00A0)"),
    ("services:\n\tapp: {}", "line 2 has a tab at column 1"),
    (service("shm_size: 1g\u200b"), "line 2 has a zero width space (U+200B)"),
    (service("gpus: [{driver: nvidia, count: 2}]"), {"gpus": 2}),
    (service("environment: ['A=$$B', 'C=${U:-${V-x}}']"), {"env": {"A": "$B", "C": "x"}}),
    (service("environment: ['A=${B']"), "malformed"),
    (service("extends: app"), "circle"),
    (service("extends: bsae") + "  base: {}", "Did you mean base?"),
    (service("mem_limit: 1g") + "  db: {mem_limit: 2g}", "--select: app, db"),
    (service("gpus: all") + "  train: {}", "--select: app, train"),
    (service("") + "  db: {}", {"assumed": "app and db, which have the same limits"}),
    (
        "x-a: &a {ulimits: {core: 0}, cpus: 2}\n" + service("<<: *a, ulimits: {stack: 9}"),
        {"ulimits": {"stack": (9, 9)}, "cpus": 2},
    ),
)
def test_compose(text, expected):
    check(text, expected)


def test_compose_reads_the_files_and_variables_that_compose_would(monkeypatch):
    Path("base").mkdir()
    Path("base/common.yaml").write_text(
        service(
            "cap_add: [IPC_LOCK], env_file: a.env, cpus: 2, "
            "deploy: {resources: {limits: {pids: 9}}}"
        )
    )
    Path("base/a.env").write_text("# note\nexport A='1 $X'\nB=file # note\nC=\"${SHM}\\n\"\n")
    Path(".env").write_text("SHM=1g\nMEMORY=1g\nEMPTY=\n")
    Path("compose.override.yaml").write_text(service("cap_add: [SYS_NICE], deploy: !reset {}"))
    monkeypatch.setenv("MEMORY", "2g")
    text = service(
        "extends: {file: base/common.yaml, service: app}, shm_size: $SHM, mem_limit: $MEMORY, "
        "environment: {B: own, D: '${EMPTY-x}${EMPTY:-y}'}"
    )
    profile = read(text, name="compose.yaml")
    assert (profile.shm, profile.memory, profile.cpus, profile.pids) == (GIB, 2 * GIB, 2, None)
    assert profile.cap_add == ("IPC_LOCK", "SYS_NICE")
    assert profile.env == {"A": "1 $X", "B": "own", "C": "1g\n", "D": "y"}
    assert {"$SHM is as in .env", "$MEMORY is as in this environment"} <= set(profile.assumed)
    assert read(text, name="other.yaml").pids == 9


@pytest.mark.parametrize("name", ["compose.yaml", "docker-compose.yml"])
@pytest.mark.parametrize("override", ["compose.override.yml", "docker-compose.override.yaml"])
def test_any_override_goes_with_any_default_name(name, override):
    Path(override).write_text(service("shm_size: 2g"))
    assert read(service("shm_size: 1g"), name=name).shm == 2 * GIB


def memory(size):
    return f"resources: {{limits: {{memory: {size}}}}}"


IN_MEMORY = "emptyDir: {medium: Memory}"
SIDECAR = "initContainers: [{name: s, restartPolicy: Always, %s}]"
CRON_JOB = """{"apiVersion": "v1", "kind": "List", "items": [{"kind": "CronJob",
\t"spec": {"jobTemplate": {"spec": {"template": {"spec": {"containers": [{"name": "istio-proxy"},
\t{"name": "c", "resources": {"limits": {"memory": 1e9}}}]}}}}}}]}"""
LIMIT_RANGE = "---\nkind: LimitRange\nspec: {limits: [{type: Container, default: {memory: 1Gi}}]}"


@table(
    (pod(), {**DEFAULTS, "seccomp": "unconfined"}),
    (pod("resources: {requests: {memory: 8Gi}}"), {"memory": None, "assumed": "not a limit"}),
    (pod(memory("16G")), {"memory": 16_000 * MB}),
    (pod(memory("129e6")), {"memory": 129 * MB}),
    (pod(memory("1.5Gi")), {"memory": 1536 * MIB}),
    (pod(memory("16GB")), "a Kubernetes quantity"),
    (pod(memory("16gi")), "a Kubernetes quantity"),
    (pod(memory("400m")), "check its unit"),
    (pod("resources: {limits: {cpu: 500m}}"), {"cpus": 0.5}),
    (pod("resources: {requests: {nvidia.com/gpu: 2}}"), {"gpus": 2}),
    (pod("resources: {claims: [{name: c}]}"), {"dropped": "cannot tell the GPUs"}),
    (pod("resources: {limits: {example.com/npu: 2}}"), {"dropped": "example.com/npu"}),
    (replicated("TFJob", "tfReplicaSpecs", "c", PS="1Gi", Worker="8Gi"), {"memory": 8 * GIB}),
    (pod() + LIMIT_RANGE, {"memory": GIB}),
    (pod(spec="hostIPC: true"), {"shm": "host"}),
    (pod_with_shm(IN_MEMORY).replace("/dev/shm", "/shm"), {"shm": 64 * MIB, "volumes": ("/shm",)}),
    (pod_with_shm(IN_MEMORY), {"shm": "host"}),
    (pod_with_shm(IN_MEMORY, memory("8Gi")), {"shm": 8 * GIB}),
    (pod_with_shm(IN_MEMORY, memory("8Gi"), SIDECAR % memory("1Gi")), {"shm": 9 * GIB}),
    (pod_with_shm(IN_MEMORY, memory("8Gi"), SIDECAR % ""), {"shm": "host"}),
    (pod_with_shm("emptyDir: {medium: Memory, sizeLimit: 9Gi}", memory("8Gi")), {"shm": 8 * GIB}),
    (pod_with_shm("emptyDir: {sizeLimit: 1Gi}"), {"shm": "host", "assumed": "disk"}),
    (pod_with_shm("hostPath: {path: /dev/shm}"), {"shm": "host"}),
    (
        pod(
            "securityContext: {runAsUser: 0}",
            "securityContext: {runAsUser: 7, runAsGroup: 8, "
            "seccompProfile: {type: RuntimeDefault}}",
        ),
        {"user": "0:8", "seccomp": "default"},
    ),
    (
        pod("env: [{name: A, value: x}, {name: B, value: $(A)$$(A)}, {name: C, valueFrom: {}}]"),
        {"env": {"A": "x", "B": "x$(A)"}, "dropped": "variable C"},
    ),
    (CRON_JOB, {"memory": 1000 * MB, "selected": "CronJob/c"}),
    (
        replicated("MPIJob", "mpiReplicaSpecs", "c", Launcher="1Gi", Worker="8Gi"),
        {"memory": 8 * GIB},
    ),
    (
        replicated("PyTorchJob", "pytorchReplicaSpecs", "pytorch", Master="1Gi", Worker="8Gi"),
        {"memory": GIB, "assumed": "least for each rank; --select also takes j/Worker/pytorch"},
    ),
    (TRAIN_JOB, {"shm": 64 * MIB, "memory": 16 * GIB, "ranks": 2, "assumed": "runtime torch"}),
    (TRAIN_JOB + RUNTIME, {"shm": GIB, "env": {"NCCL_DEBUG": "INFO", "FROM_RUNTIME": "1"}}),
    *((TRAIN_JOB + override + RUNTIME, {"shm": 2 * GIB}) for override in OVERRIDES.values()),
    (TRAIN_JOB + OVERRIDES["2.1"].replace("[{name: node}]", "[{name: x}]"), {"shm": 64 * MIB}),
    ("{{- if .Values.on }}\n" + pod() + "{{- end }}", "helm template"),
    ("apiVersion: v1\nkind: Service\nspec: {}", "no container"),
)
def test_kubernetes(text, expected):
    check(text, expected)


def test_select_takes_a_part_of_a_name():
    text = replicated("PyTorchJob", "pytorchReplicaSpecs", "pytorch", Master="1Gi", Worker="8Gi")
    check(text, {"memory": 8 * GIB, "selected": "j/Worker/pytorch"}, select="worker")
    check(text, "Did you mean j/Worker/pytorch?", select="j/Worke/pytorch")
    check(tao(), "Leave --select out", select="train")


def revisions(*states):
    described = [
        {"jobDefinitionName": "t", "revision": n, "status": s, "containerProperties": {"memory": n}}
        for n, s in states
    ]
    return json.dumps({"jobDefinitions": described})


def nodes(*sizes):
    ranges = [{"targetNodes": f"{n}:", "container": {"memory": s}} for n, s in enumerate(sizes)]
    return json.dumps({"nodeProperties": {"nodeRangeProperties": ranges}})


SIZED = {"resourceRequirements": requires(VCPU="2", MEMORY="4096")}


@table(
    (definition(**SIZED), {**DEFAULTS, "memory": 4 * GIB}),
    (definition(memory=4096, vcpus=2), {"memory": 4 * GIB, "cpus": None, "assumed": "share"}),
    (definition(resourceRequirements=requires(MEMORY="16G")), "whole number of MiB"),
    (
        definition("FARGATE", **SIZED, linuxParameters={"sharedMemorySize": 1024}),
        {"shm": 64 * MIB, "cpus": 2, "dropped": "Fargate does not take it"},
    ),
    (definition(mountPoints=[{"sourceVolume": "v", "containerPath": "/dev/shm"}]), {"shm": "host"}),
    (revisions((9, "ACTIVE"), (11, "INACTIVE"), (10, "ACTIVE")), {"memory": 10 * MIB}),
    (revisions((9, "INACTIVE")), "ACTIVE"),
    (nodes(1024, 1024), {"memory": GIB}),
    (nodes(2048, 1024), {"memory": GIB, "assumed": "--select also takes job/nodes-0:"}),
    (
        json.dumps({"ecsProperties": {"taskProperties": [{"containers": [SIZED]}]}}),
        {"memory": 4 * GIB},
    ),
    ('{"containerProperties": {"memory": 1024, "memory": 2048}}', "written twice"),
)
def test_aws_batch(text, expected):
    check(text, expected)


@table(
    (flow("batch"), {**DEFAULTS, "memory": 4 * GIB}),
    (flow("batch(memory=2000, tmpfs_size=900)"), {"memory": 2000 * MIB, "shm": 64 * MIB}),
    (flow("resources(cpu=2)", "batch(memory=2000)"), {"memory": 4 * GIB}),
    (flow("resources(memory=2000)", "batch"), {"memory": 2000 * MIB}),
    (flow("resources(shared_memory=9)", "batch(shared_memory=99)"), {"shm": 99 * MIB}),
    (flow("resources(shared_memory=9)", "kubernetes(shared_memory=99)"), {"shm": 9 * MIB}),
    (flow("resources(memory=9000)"), {"memory": 9000 * MIB, "assumed": "--with batch"}),
    (flow("kubernetes(memory=9000, cpu=2)"), {**DEFAULTS, "seccomp": "unconfined"}),
    (flow("kubernetes(memory=9000, cpu=2, qos='Guaranteed')"), {"memory": 9000 * MB, "cpus": 2}),
    (flow("resources(memory=9)", "kubernetes(qos='guaranteed')"), {"memory": 4096 * MB}),
    (flow("kubernetes(security_context={'run_as_user': 7})"), {"user": "7"}),
    (flow("batch(memory='16G')"), "memory in @batch is '16G'"),
    (flow("batch(**BIG)", before="G: int = 2**10\nBIG = dict(memory=8 * G)"), {"memory": 8 * GIB}),
    (flow("batch(memory=M)", before="M = 99\nif x: M = 9"), {"dropped": "cannot tell memory"}),
    (flow("batch(memory=9**9**9)"), {"dropped": "cannot tell memory"}),
    (flow("big(gpu=2)", before="from metaflow import batch as big"), {"gpus": 2}),
    (flow("maybe(batch(gpu=2), on=X)"), {"gpus": 2, "assumed": "given batch(...) applies it"}),
    (flow("batch", "kubernetes"), "Keep one"),
    (flow("batch("), "not valid Python"),
)
def test_metaflow(text, expected):
    check(text, expected)


def test_neither_a_flow_nor_a_script_is_run():
    read(flow("batch(memory=open('ran', 'w').write('x'))", before="open('ran', 'w')"))
    read("touch ran\n" + run("-m $(touch ran) -u `touch ran`"))
    assert not Path("ran").exists()


PIPELINE = """type: pipeline
jobs:
  prepare: {command: a}
  train: {command: b, resources: {shm_size: 8g}}
"""


@table(
    (azure("") + "limits: {timeout: 60}", {"shm": 2 * GIB, "memory": None, "assumed": "default"}),
    (azure("shm_size: 16G"), {"shm": 16 * GIB}),
    (azure("shm_size: 1024"), "b, k, m or g"),
    (azure("shm_size: 8g, docker_args: --shm-size=1g "), {"shm": GIB}),
    (azure("shm_size: 8g, docker_args: [--ipc, host, --cpus 2]"), {"shm": "host", "cpus": 2}),
    (azure("docker_args: shm-size=1g"), "more than options"),
    (PIPELINE, {"shm": 8 * GIB, "selected": "train"}),
)
def test_azure_ml(text, expected):
    check(text, expected)


@table(
    ('{"Mounts": []}', {**DEFAULTS, "gpus": "all"}),
    (tao(shm_size="16gb", ulimits={"stack": 9}), {"shm": 16 * GIB, "ulimits": {"stack": (9, 9)}}),
    (tao(shm_size=GIB), {"shm": GIB}),
    (tao(shm_size="16GiB"), "DockerOptions.shm_size is '16GiB'"),
    (tao(cap_add=["SYS_PTRACE"]), "stops at DockerOptions.cap_add"),
    ('{"Mounts": [{"source": "/dev/shm", "destination": "/dev/shm"}]}', {"shm": "host"}),
    ('{"Mounts": [],\n}', "not valid JSON at line"),
)
def test_tao(text, expected):
    check(text, expected)


@table(
    (sbatch("-t 5"), {"shm": "host", "memory": None, "cpus": 1, "seccomp": "unconfined"}),
    (sbatch("--mem 2048 -c8"), {"memory": 2 * GIB, "cpus": 8}),
    (sbatch("--mem\xa016G"), "line 2 has a no-break space"),
    (sbatch("--mem=16gb"), {"memory": 16 * GIB}),
    (sbatch("--mem=1.5G"), "a whole number"),
    (sbatch("--mem=0 --exclusive"), {"memory": None, "cpus": None}),
    (sbatch("--mem=1G --mem-per-cpu=1G"), "keep one"),
    (sbatch("--mem=1G # --mem=2G isn't enough"), {"memory": GIB}),
    (sbatch("--mem=1G\n #SBATCH --mem=2G"), {"memory": GIB, "dropped": "line 3"}),
    (sbatch("-N 2 -n 8 -c 3 --mem-per-cpu 1G"), {"cpus": 12, "memory": 12 * GIB, "ranks": 4}),
    (sbatch("--nodes=2-4 --gpus=v100:8 --mem-per-gpu=2G"), {"gpus": 4, "memory": 8 * GIB}),
    (sbatch("--gres=gpu"), {"gpus": 1}),
    (sbatch("--gres=tmp:9G,gpu:4 --cpus-per-gpu 2"), {"gpus": 4, "cpus": 8}),
    (sbatch("--gres gpu:1g.5gb"), {"gpus": 1}),
    (sbatch("--ntasks-per-node 2 --gpus-per-task 1"), {"gpus": 2}),
    (sbatch("--mem=1G\n#SBATCH hetjob\n#SBATCH --mem=2G"), "component-0, component-1"),
    (
        sbatch("-t 5", "ulimit -s 8192 -n 99"),
        {"ulimits": {"stack": (8 * MIB,) * 2, "nofile": (99, 99)}},
    ),
    (sbatch("--export=ALL,A=1", "B=1; C=2; export C; C=3"), {"env": {"A": "1", "C": "3"}}),
    (sbatch("-t 5", "export A=$SLURM_JOB_ID"), {"env": {}, "dropped": "$SLURM_JOB_ID"}),
    (
        sbatch("-t 5", "apptainer exec --overlay o.img:ro t.sif x"),
        {"read_only": True, "volumes": ("/tmp",), "stand_ins": {"HOME": ANY}},
    ),
    (sbatch("-t 5", "apptainer exec --writable-tmpfs t.sif x"), {"read_only": False}),
    (sbatch("-t 5", "apptainer exec t.sif x"), {"working_folder": "/job"}),
    (sbatch("--container-image x", "export A=1"), {"assumed": "--container-env"}),
    (
        sbatch("-t 5", "export A=1 APPTAINERENV_B=2\napptainer exec --cleanenv --env C=3 t.sif x"),
        {"env": {"B": "2", "C": "3"}},
    ),
)
def test_slurm(text, expected):
    check(text, expected)


@table(
    ("gpus = 'all'", {**DEFAULTS, "gpus": "all"}),
    ("shm = 'host'\nuser = 1000\n[env]\nA = 4", {"shm": "host", "user": "1000", "env": {"A": "4"}}),
    ("shm = 64", "with its unit"),
    ("shm = 2g", "not valid TOML at line 1"),
    ("memroy = '1g'", "Did you mean memory?"),
    ("[ulimits]\nnofiles = 9", "Did you mean nofile?"),
    ("[env]\nshm = '1g'", "Move it above"),
    ("seccomp = 'Unconfined'", {"seccomp": "unconfined"}),
    ("seccomp = 'unconfind'", "or a file"),
    ("cpus = true", "a number"),
)
def test_toml(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        (run("--ulimit core=0"), True),
        (run("--ulimit nofile=4096"), False),
        (service(""), True),
        (service("ulimits: {nofile: 4096}"), False),
    ],
)
def test_dockers_default_for_open_files_is_noted_and_not_imposed(text, noted):
    found = read(text)
    assert any("soft limit is 1024" in note for note in found.assumed) == noted
    assert ("nofile" in found.ulimits) != noted


@pytest.mark.parametrize(
    ("text", "noexec"),
    [
        (run("--tmpfs /tmp"), True),
        (run("--tmpfs /tmp:exec,noexec"), True),
        (run("--tmpfs /tmp:size=1g,exec"), False),
        (run("--tmpfs /tmp:$FLAGS"), False),
        (run("--mount type=tmpfs,dst=/tmp"), True),
        (run("-v /tmp --tmpfs /run"), False),
        (run("--tmpfs /tmp").replace("docker", "podman"), False),
        (service("tmpfs: /tmp"), True),
        (service("tmpfs: ['/tmp:exec']"), False),
        (service("volumes: [{type: tmpfs, target: /tmp}]"), True),
    ],
)
def test_dockers_tmpfs_is_noexec_unless_it_says_exec(text, noexec):
    check(text, {"tmp_noexec": noexec})
