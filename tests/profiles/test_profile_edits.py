"""Whoever pastes an edit gets a file that reads back as the changed profile."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from pasting import paste
from profiles import (
    GIB,
    MIB,
    OVERRIDES,
    RUNTIME,
    SAMPLES,
    TRAIN_JOB,
    azure,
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
    tao,
)

from harness.profiles import read_profile, write_change
from harness.profiles.profile import Change, Edit, Inexpressible

CHANGES = {
    "shm": {"shm": 3 * GIB + 512 * MIB},
    "memory": {"memory": 15625 * MIB * 2},  # whole in decimal megabytes too
    "pids": {"pids": 4096},
    "cpus": {"cpus": 8},
    "ulimits": {"ulimits": {"memlock": (65536, 65536), "core": (-1, -1)}},
    "uneven": {"ulimits": {"nofile": (4096, 65536)}},
    "cap_add": {"cap_add": ("SYS_PTRACE",)},
    "env": {"env": {"NCCL_DEBUG": "no", "A": "1e3", "B": "^vader,$HOME"}},
    "unset": {"env": {"NCCL_DEBUG": None}},
    "user": {"user": "0:0"},
    "tmp": {"writable_tmp": True},
    "root": {"writable_root": True},
}
KUBERNETES = "pids ulimits uneven"
BATCH = "pids cpus cap_add"
METAFLOW = "pids ulimits uneven cap_add"
TAO = "memory pids cpus cap_add uneven"
SLURM = "shm pids cap_add user tmp"
LIMITED = "resources: {limits: {memory: 16Gi}}"
EKS = {"podProperties": {"containers": [{"name": "c", "resources": {"limits": {"cpu": "2"}}}]}}
STACK = """\
Resources:
  Fit: {Type: "AWS::Batch::JobDefinition", Properties: {ContainerProperties: {Memory: 8192}}}
"""
# Each file, and the changes that its platform cannot express.
FILES = {
    "docker": (SAMPLES["train.sh"], ""),
    "docker-bare": (run(""), ""),
    "docker-ipc": (run("--ipc=host --cpu-quota 200000 -m 8g --memory-swap -1"), ""),
    "docker-tmpfs": (run("--shm-size 8g --tmpfs /dev/shm:size=1g --cpuset-cpus 0-1"), ""),
    "docker-twice": (run("--shm-size 1g --shm-size=2g -v /dev/shm:/dev/shm"), ""),
    "compose": (SAMPLES["compose.yaml"], ""),
    "compose-bare": (service(""), ""),
    "compose-short": (service("mem_limit: 8g, cpus: 2, environment: {NCCL_DEBUG: INFO}"), ""),
    "compose-both": (service("mem_limit: 8g, deploy: {resources: {limits: {memory: 8g}}}"), ""),
    "compose-ipc": (service("ipc: host, tmpfs: /run, environment: null"), ""),
    "compose-tmpfs": (service("shm_size: 8g, tmpfs: ['/dev/shm:size=1g']"), ""),
    "kubernetes": (SAMPLES["job.yaml"], KUBERNETES),
    "kubernetes-bare": (pod(), KUBERNETES),
    "kubernetes-disk": (pod_with_shm("emptyDir: {}"), KUBERNETES),
    "kubernetes-host": (pod_with_shm("hostPath: {path: /dev/shm}"), KUBERNETES),
    "kubernetes-ipc": (pod(spec="hostIPC: true, volumes: [{name: dshm}]"), KUBERNETES),
    "kubernetes-requests": (pod("resources: {requests: {memory: 64Gi}}"), KUBERNETES),
    "pytorchjob": (
        replicated("PyTorchJob", "pytorchReplicaSpecs", "pytorch", Master="8Gi", Worker="8Gi"),
        KUBERNETES,
    ),
    "trainjob": (TRAIN_JOB, KUBERNETES),
    "trainjob-older": (TRAIN_JOB + "  podSpecOverrides: []", f"{KUBERNETES} cap_add user root"),
    "trainjob-runtime": (TRAIN_JOB + RUNTIME, KUBERNETES),
    **{f"trainjob-{v}": (TRAIN_JOB + text + RUNTIME, KUBERNETES) for v, text in OVERRIDES.items()},
    "batch": (SAMPLES["batch.json"], BATCH),
    "batch-former": (definition(memory=8192, vcpus=2), BATCH),
    "batch-tmpfs": (
        definition(linuxParameters={"tmpfs": [{"containerPath": "/dev/shm", "size": 9}]}),
        BATCH,
    ),
    "batch-eks": (json.dumps({"eksProperties": EKS}), KUBERNETES),
    "batch-stack": (STACK, BATCH),
    "skypilot": ("resources: {image_id: 'docker:x'}\nenvs: {NCCL_DEBUG: INFO}\nrun: go\n", ""),
    "metaflow": (SAMPLES["flow.py"], f"{METAFLOW} cpus user"),
    "metaflow-bare": (flow(), f"{METAFLOW} cpus user"),
    "metaflow-host": (flow("batch(host_volumes=['/dev/shm'])"), f"{METAFLOW} cpus user"),
    "metaflow-kubernetes": (
        flow(
            "resources(shared_memory=64)",
            "kubernetes(memory=9000, qos='Guaranteed', shared_memory=9, "
            "security_context={'read_only_root_filesystem': True})",
        ),
        METAFLOW,
    ),
    "azureml": (SAMPLES["azure.yaml"], ""),
    "azureml-bare": (azure(""), ""),
    "azureml-string": (azure("shm_size: 8g, docker_args: --shm-size=1g -e NCCL_DEBUG=INFO "), ""),
    "azureml-list": (azure("docker_args: [--shm-size, 1g, --ipc=host, -m 8g]"), ""),
    "tao": (SAMPLES["tao_mounts.json"], TAO),
    "tao-bare": ('{"Mounts": []}', TAO),
    "slurm": (SAMPLES["train.sbatch"], SLURM),
    "slurm-bare": (sbatch("--time 10"), SLURM),
    "slurm-pyxis": (sbatch("--mem 8G --container-image=trainer:1"), SLURM),
    "slurm-apptainer": (sbatch("--mem 8G", "apptainer exec -e t.sif python t.py"), SLURM),
    "toml": (SAMPLES["profile.toml"], ""),
    "toml-bare": ('shm = "host"\n', ""),
}


def changed(profile, change):
    env = {**profile.env, **change.env}
    return replace(
        profile,
        **{k: v for k in ("shm", "memory", "pids", "cpus", "user") if (v := getattr(change, k))},
        ulimits={**profile.ulimits, **change.ulimits},
        cap_add=tuple(sorted({*profile.cap_add, *change.cap_add})),
        env={name: value for name, value in env.items() if value is not None},
        volumes=(*profile.volumes, *["/tmp"] * change.writable_tmp),
        mounts=(*profile.mounts, *["/tmp"] * change.writable_tmp),
        read_only=profile.read_only and not change.writable_root,
    )


def limits(profile):
    # Some platforms size /dev/shm with a mount.
    volumes, mounts = sorted(profile.volumes), sorted({*profile.mounts} - {"/dev/shm"})
    return replace(
        profile, selected="", assumed=(), dropped=(), volumes=volumes, mounts=mounts, origins={}
    )


def after(text, change, name="job"):
    profile = read(text, name=name)
    edits = write_change(profile, change)
    assert "horse" not in repr(edits)
    paste(profile.path, edits)
    return profile, read_profile(profile.path)


@pytest.mark.parametrize("file", FILES)
def test_each_change_reads_back_alone_and_with_the_others(file):
    text, inexpressible = FILES[file]
    together = {}
    for kind, fields in CHANGES.items():
        if kind in inexpressible.split():
            with pytest.raises(Inexpressible):
                write_change(read(text), Change(**fields))
            continue
        before, now = after(text, Change(**fields))
        assert limits(now) == limits(changed(before, Change(**fields))), kind
        together = fields | together
    before, now = after(text, Change(**together))
    assert limits(now) == limits(changed(before, Change(**together)))


@pytest.mark.parametrize(
    "text",
    [
        run("--security-opt seccomp=strict.json --security-opt no-new-privileges"),
        service("security_opt: ['seccomp=strict.json']"),
        pod(spec="securityContext: {seccompProfile: {type: Localhost, localhostProfile: s.json}}"),
        azure("docker_args: --security-opt seccomp=strict.json "),
        'seccomp = "strict.json"\nshm = "1g"\n',
    ],
)
def test_a_custom_filter_is_taken_out(text):
    Path("strict.json").write_text('{"defaultAction": "SCMP_ACT_ERRNO"}')
    before, now = after(text, Change(default_filter=True))
    assert (before.seccomp[-5:], now.seccomp) == (".json", "default")


@pytest.mark.parametrize(
    ("text", "where", "written", "syntax"),
    [
        (run(""), "add to the `docker run` on line 1, before the image", "--shm-size=1g", "sh"),
        (service(""), "add to `services.app`", "shm_size: 1g", "yaml"),
        (service("shm_size: 64m"), "replace `services.app.shm_size`", "shm_size: 1g", "yaml"),
        (tao(), "add to `DockerOptions`", '"shm_size": "1G"', "json"),
        (flow("batch"), "add to `@batch` on the step `fit`", "shared_memory=1024", "python"),
        (
            SAMPLES["job.yaml"],
            "replace `spec.template.spec.volumes[shared].emptyDir.sizeLimit` in Job/resnet",
            "sizeLimit: 1Gi",
            "yaml",
        ),
    ],
)
def test_the_words_of_an_edit(text, where, written, syntax):
    assert write_change(read(text), Change(shm=GIB)) == [Edit(where, written, syntax)]


@pytest.mark.parametrize(
    ("text", "change", "sentence"),
    [
        (definition(), Change(cap_add=("SYS_PTRACE",)), "AWS Batch has no field for capabilities"),
        (definition("FARGATE"), Change(shm=GIB), "Fargate has no field for the size of /dev/shm"),
        (pod(LIMITED), Change(shm=17 * GIB), "Kubernetes caps /dev/shm at the pod's memory limit"),
        (pod(), Change(user="root"), "Kubernetes takes a user's number, and not a name"),
    ],
)
def test_what_a_platform_cannot_say(text, change, sentence):
    with pytest.raises(Inexpressible) as refusal:
        write_change(read(text), change)
    assert str(refusal.value) == sentence


WITH_GPUS = RUNTIME.replace(
    "  env: [", "  resources: {limits: {nvidia.com/gpu: 8}}\n                      env: ["
)
NO_RESOURCES = TRAIN_JOB.partition("    resourcesPerNode")[0]


def test_a_fix_leaves_a_train_job_the_gpus_of_its_runtime():
    before, now = after(NO_RESOURCES + WITH_GPUS, Change(memory=GIB))
    assert (before.gpus, now.gpus, now.memory) == (8, 8, GIB)
    assert "resourcesPerNode" not in before.path.read_text()
    with pytest.raises(Inexpressible, match="GPUs and all"):
        write_change(read(NO_RESOURCES), Change(memory=GIB))


def test_a_train_jobs_resources_take_the_place_of_its_runtimes():
    found = read(TRAIN_JOB.replace(", nvidia.com/gpu: 2", "") + WITH_GPUS)
    assert (found.gpus, found.memory) == (0, 16 * GIB)


def test_fargate_gets_the_next_size_that_it_offers():
    text = definition("FARGATE", resourceRequirements=requires(VCPU="1", MEMORY="2048"))
    _, now = after(text, Change(memory=8 * GIB + MIB))
    assert (now.cpus, now.memory) == (2, 9 * GIB)


def test_a_default_of_metaflow_does_not_outweigh_the_edit():
    _, now = after(flow("resources(cpu=2)", "batch(memory=2000)"), Change(memory=3 * GIB))
    assert now.memory == 3 * GIB


def test_pyxis_is_told_to_prefer_the_new_variable():
    text = sbatch("--mem 8G", "srun --container-image trainer:1 python train.py")
    before, now = after(text, Change(env={"A": "1"}))
    assert "srun --container-env=A " in before.path.read_text()
    assert now.env == {"A": "1"}


def test_an_edit_goes_to_the_file_whose_value_wins():
    Path("train.env").write_text("OLD=1\nKEPT=1\n")
    Path("compose.override.yaml").write_text("services: {app: {shm_size: 128m}}")
    text = service("shm_size: 64m, env_file: train.env")
    _, now = after(text, Change(shm=GIB, env={"OLD": None}), name="compose.yaml")
    assert (now.shm, now.env) == (GIB, {"KEPT": "1"})
    assert Path("compose.yaml").read_text() == text
