"""How a job starts: its entrypoint, command, folder, mounts, architecture and GPUs' vendor."""

import json
from pathlib import Path

import pytest
from profiles import (
    RUNTIME,
    TRAIN_JOB,
    azure,
    check,
    definition,
    flow,
    pod,
    read,
    requires,
    run,
    sbatch,
    service,
    tao,
)

from harness.cli.profile import profile

TRAIN = ("python", "-m", "train")
TOKEN = "hf_" + "aB3dE6" * 6
RUNTIME_WITH_COMMAND = RUNTIME.replace(
    "  env: [",
    "  command: [torchrun]\n                      args: [a.py]\n                      env: [",
)


def table(names, *rows):
    return pytest.mark.parametrize(names, rows, ids=range(len(rows)))


def affinity(*terms):
    rules = ([{"key": key, "operator": op, "values": names}] for key, op, names in terms)
    required = {"nodeSelectorTerms": [{"matchExpressions": rule} for rule in rules]}
    whole = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    return pod(spec=f"affinity: {json.dumps(whole)}")


@table(
    ("text", "entrypoint", "command"),
    ("docker run trainer:1", None, None),
    (run(""), None, TRAIN),
    (run("--entrypoint 'a b'"), ("a b",), TRAIN),
    (run("--entrypoint ''"), (), TRAIN),
    ("docker run --entrypoint /go trainer:1", ("/go",), ()),
    ("""podman run --entrypoint '["a", "b"]' trainer:1""", ("a", "b"), ()),
    ('N=2\ndocker run trainer:1 go $N "$@" --out=$OUT', None, ("go", "2", "?", "?")),
    (service(""), None, None),
    (service("""command: "sh -c 'go $$HOME'" """), None, ("sh", "-c", "go $HOME")),
    (service("entrypoint: /go -v"), ("/go", "-v"), ()),
    (service("entrypoint: [], command: []"), (), None),
    (service("entrypoint: '', command: [go, '${UNSET_N:-2}', $UNSET_N]"), (), ("go", "2", "?")),
    (service("""entrypoint: "a 'b", command: [go, '${', {a: b}]"""), ("?",), ("go", "?", "?")),
    (pod(), None, None),
    (f"{TRAIN_JOB}    args: {{{{ .Values.args }}}}\n", None, ("?",)),
    (f"{TRAIN_JOB}    args: {{a: b}}\n", None, ("?",)),
    (pod("command: [go]"), ("go",), ()),
    (pod("command: [], args: [go, '{{ .Values.n }}']"), None, ("go", "?")),
    (
        pod("env: [{name: N, value: '2'}], args: [$(N), $$(N), $(RANK), $(nproc)]"),
        None,
        ("2", "$(N)", "?", "$(nproc)"),
    ),
    (TRAIN_JOB + RUNTIME_WITH_COMMAND, ("torchrun",), ("a.py",)),
    (f"{TRAIN_JOB}    args: [b.py]\n{RUNTIME_WITH_COMMAND}", ("torchrun",), ("b.py",)),
    (f"{TRAIN_JOB}    command: [go]\n", ("go",), ()),
    (definition(), None, None),
    (
        definition(command=["go", "Ref::a", "Ref::b"])[:-1] + ', "parameters": {"a": "1"}}',
        None,
        ("go", "1", "?"),
    ),
    (flow("batch"), None, ("?",)),
    (flow("kubernetes"), (), ("?",)),
    (azure(""), (), ("bash", "-c", "python train.py")),
    (azure("").replace(".py", ".py ${{inputs.data}}"), (), ("bash", "-c", "?")),
    (tao(), (), ("?",)),
    (sbatch("-N1", "srun -l -n 2 -c4 --mpi pmix --container-image=a python -m train"), (), TRAIN),
    (sbatch("-N1", "srun --container-image a --container-entrypoint go"), None, ("go",)),
    (sbatch("-N1", "srun hostname\nsrun apptainer exec --nv -B $D a.sif go -v"), (), ("go", "-v")),
    (sbatch("-N1", "apptainer run a.sif"), None, None),
    (sbatch("-N1", "srun a\nsrun b"), (), ("?",)),
    ("gpus = 1", None, None),
    ('entrypoint = []\ncommand = "python -m train"', (), TRAIN),
    ('entrypoint = ["a b"]', ("a b",), ()),
)
def test_entrypoint_and_command(text, entrypoint, command):
    check(text, {"entrypoint": entrypoint, "command": command, "unknown": ()})


@table(
    ("words", "shown"),
    (f"go {TOKEN} x", "go ? x"),
    ("go --hf-token horse --wandb_key=horse x", "go --hf-token ? ? x"),
    ("env DB_PASS=horse go long-horse", "env ? go ?"),
    ("sh -c 'go --wandb-key horse'", "sh -c ?"),
    ("sh -c 'wandb login horse && go'", "sh -c ?"),
    ("go --use-auth-token --eos_token a --max-tokens 9", None),
)
def test_a_secret_word_is_withheld(words, shown):
    found = read(f"docker run -e API_KEY=long-horse trainer:1 {words}")
    assert " ".join(found.command) == (shown or words)


def test_a_flag_that_ends_the_entrypoint_hides_the_commands_first_word():
    check(pod("command: [go, --password], args: [horse]"), {"command": ("?",)})


@table(
    ("text", "folder"),
    (run("-w /app"), "/app"),
    (run("-w $PWD"), None),
    (service("working_dir: /app"), "/app"),
    (service("working_dir: [a]"), None),
    (pod("workingDir: /app"), "/app"),
    (sbatch("--container-workdir=/app"), "/app"),
    (sbatch("-N1", "apptainer exec --pwd /app a.sif go"), "/app"),
    ('working_folder = "/app"', "/app"),
)
def test_working_folder(text, folder):
    note = {} if folder else {"dropped": "the working folder is left out"}
    check(text, {"working_folder": folder, "unknown": (), **note})


ARCH = "kubernetes.io/arch"


@table(
    ("text", "architecture"),
    (run("--platform linux/arm64/v8"), "arm64"),
    (run("--platform $P"), None),
    (service("platform: linux/x86_64"), "amd64"),
    (service("platform: linux"), None),
    (pod(spec=f"nodeSelector: {{{ARCH}: arm64}}"), "arm64"),
    (pod(spec="nodeSelector: {{ .Values.selector }}"), None),
    (affinity((ARCH, "In", ["arm64"])), "arm64"),
    (affinity((ARCH, "In", ["arm64", "amd64"])), None),
    (affinity((ARCH, "NotIn", ["arm64"])), None),
    (affinity((ARCH, "In", ["arm64"]), ("zone", "In", ["a"])), None),
    (definition("FARGATE", runtimePlatform={"cpuArchitecture": "ARM64"}), "arm64"),
    (flow(f"kubernetes(node_selector='a=b,{ARCH}=arm64')"), "arm64"),
    ('architecture = "aarch64"', "arm64"),
)
def test_architecture(text, architecture):
    check(text, {"architecture": architecture, "unknown": ()})


@table(
    ("text", "vendor"),
    (run(""), None),
    (run("--gpus all"), "nvidia"),
    (run("--gpus all --runtime amd"), "amd"),
    (run("--device /dev/kfd --device /dev/dri"), "amd"),
    (run("--device nvidia.com/gpu=0"), "nvidia"),
    (service("gpus: all"), "nvidia"),
    (service("devices: ['/dev/kfd:/dev/kfd']"), "amd"),
    (pod("resources: {limits: {nvidia.com/gpu: 1}}"), "nvidia"),
    (pod("resources: {limits: {amd.com/gpu: 1, nvidia.com/gpu: 0}}"), "amd"),
    (TRAIN_JOB, "nvidia"),
    (definition(resourceRequirements=requires(GPU="1")), "nvidia"),
    (flow("batch(gpu=1)"), "nvidia"),
    (flow("kubernetes(gpu=1, gpu_vendor='amd')"), "amd"),
    (tao(), "nvidia"),
    (sbatch("--gpus=1"), None),
    (sbatch("--gpus=1", "apptainer exec --rocm a.sif go"), "amd"),
    ("gpus = 1", None),
    ('gpu_vendor = "amd"', "amd"),
)
def test_gpu_vendor(text, vendor):
    check(text, {"gpu_vendor": vendor})


@table(
    ("text", "mounts", "volumes"),
    (run("-v /x:/a:ro --tmpfs /b -v $PWD:$PWD"), ("/a", "/b"), ("/b",)),
    (service("configs: [{source: c, target: /a}], secrets: [s]"), ("/a", "/run/secrets/s"), ()),
    (pod("volumeMounts: [{name: v, mountPath: /a/, readOnly: true}]"), ("/a",), ()),
    (definition(mountPoints=[{"containerPath": "/a", "readOnly": True}]), ("/a",), ()),
    (flow("kubernetes(persistent_volume_claims={'c': '/a'})"), ("/a",), ()),
    (sbatch("--container-mounts=/x:/a:ro,/b"), ("/a", "/b"), ()),
    ('volumes = ["/a"]\nmounts = ["/b"]', ("/a", "/b"), ("/a",)),
)
def test_mounts(text, mounts, volumes):
    check(text, {"mounts": mounts, "volumes": volumes})


def test_containers_that_differ_only_in_how_they_start_are_still_one_job():
    text = "services:\n  a: {command: go 0}\n  b: {command: go 1, working_dir: /b}\n"
    check(text, {"command": ("go", "0"), "working_folder": None, "assumed": "are those of a,"})
    check("services: {a: {tmpfs: /tmp}, b: {tmpfs: '/tmp:exec'}}", {"tmp_noexec": True})


@pytest.mark.parametrize("line", ['architecture = "z80"', 'gpu_vendor = "z80"', 'command = "\'"'])
def test_in_toml_a_bad_value_is_refused(line):
    check(line, line.split()[0])


def test_in_toml_a_variable_with_the_name_of_a_later_key_is_still_a_variable():
    check('[env]\ncommand = "a"', {"command": None, "env": {"command": "a"}})


def test_the_text_shows_how_the_job_starts(capsys):
    options = "--entrypoint '' -w /app -v /x:/a --platform linux/arm64 --gpus 1"
    Path("job").write_text(f"docker run {options} trainer:1 sh -c 'go on' $1")
    profile(Path("job"))
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert lines >= {"entrypoint none", "command sh -c 'go on' ?", "folder /app", "mounts /a"}
    assert lines >= {"arch arm64", "gpu vendor nvidia"}
