"""The gate on real containers. Most tests use the MPI job alone, which takes half a second."""

import json
import re
import shlex
import uuid
from pathlib import Path

import pytest
from pasting import paste

from harness.profiles.profile import Edit
from support import (
    BARE,
    NO_ENGINE,
    ROOT,
    VADER_FIX,
    cli,
    documented_commands,
    gated,
    needs,
    outcomes,
    run_documented,
    verdicts,
)

MPI = ("--only", "cma-vader")
SHM = ("--only", "shm-dataloader")
QUICK = f"stack:{BARE}"
ROOMY = 'shm = "1g"\n'
BUS_ERROR = "DataLoader worker (pid 7) is killed by signal: Bus error."
POD = """\
apiVersion: v1
kind: Pod
metadata: {name: train}
spec:
  containers:
    - name: train
      image: my/trainer
      resources: {limits: {memory: 8Gi}}
"""
TAO = '{"Mounts": [], "DockerOptions": {"ulimits": {"memlock": -1, "stack": 67108864}}}'
FARGATE = """{"jobDefinitionName": "train", "type": "container",
"platformCapabilities": ["FARGATE"],
"containerProperties": {"image": "my/trainer", "resourceRequirements": [
{"type": "MEMORY", "value": "4096"}, {"type": "VCPU", "value": "2"}]}}"""


def written(name, text):
    Path(name).write_text(text)
    return Path(name)


def denying(*calls):
    rules = {"defaultAction": "SCMP_ACT_ALLOW"}
    rules["syscalls"] = [{"names": calls, "action": "SCMP_ACT_ERRNO"}]
    written("filter.json", json.dumps(rules))
    return ROOMY + 'seccomp = "filter.json"\n'


def scenario(results, name):
    return next(entry for entry in results["scenarios"] if entry["id"] == name)


def summaries(results):
    return [fix["summary"] for fix in results["gate"]["fixes"]]


def findings(results):
    return {finding["id"]: finding["verdict"] for finding in results["gate"]["findings"]}


def clamps(results):
    return {clamp["limit"]: clamp for clamp in results["gate"]["clamps"]}


def waive(path, name, expires="2999-01-01"):
    baseline = json.loads(Path(path).read_text())
    baseline["waivers"] = [{"id": name, "reason": "known", "expires": expires}]
    Path(path).write_text(json.dumps(baseline))


@pytest.fixture
def image(engine):
    tag = f"ddp-harness-test:{uuid.uuid4().hex[:12]}"
    assert cli("stack", "image", "reference", "--tag", tag).returncode == 0
    yield tag
    engine.remove_image(tag)


@pytest.mark.slow
def test_the_docs_page_from_red_to_green(image):
    page = (ROOT / "docs/how-to/gate-an-image.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    written("compose.yaml", blocks[0][1])
    Path("scenarios").symlink_to(ROOT / "scenarios")
    page = page.replace("my/trainer:rc1", image).replace("my/trainer:rc2", "stack:latest")
    red, *green = documented_commands(page)
    printed, shown = run_documented(*red), blocks[2][1].splitlines()
    assert [line for line in shown if line.strip(" .") not in printed] == []
    written("compose.yaml", blocks[0][1] + shown[-1] + "\n")
    _, _, printed = (run_documented(*step) for step in green)
    baseline = json.loads(Path("baseline.json").read_text())
    assert set(verdicts(baseline).values()) == {"passed"}
    assert {run["case"] for one in baseline["scenarios"] for run in one["runs"]} == {"production"}
    assert re.search(r"\b2 passed, 2 skipped", printed)
    assert "Not tested" in printed
    assert "stack:latest under compose.yaml: green" in Path("gate.html").read_text()


@pytest.mark.parametrize(("name", "text"), [("pod.yaml", POD), (".tao_mounts.json", TAO)])
@pytest.mark.slow
def test_the_line_that_a_red_gate_gives_turns_it_green(image, name, text):
    profile = written(name, text)
    code, results, printed = gated(image, profile, *SHM)
    assert (code, verdicts(results)) == (1, {"shm-dataloader": "failed"}), printed
    ran = outcomes(results["scenarios"][0])
    assert ran == {"production": "symptom", "control": "clean", "fix[shm-1g]": "clean"}
    (fix,) = results["gate"]["fixes"]
    paste(profile, [Edit(**edit) for edit in fix["edits"]])
    code, _, printed = gated(image, profile, *SHM)
    assert code == 0, printed


@pytest.mark.slow
def test_a_platform_that_cannot_set_shm_gets_a_fix_that_it_can(runc):
    needs(runc, memory="4g")
    code, results, printed = gated("stack:reference", written("job.json", FARGATE), *SHM)
    first, second = results["gate"]["fixes"]
    assert (code, first["edits"], second["inexpressible"]) == (1, [], None), printed
    assert "Fargate" in first["inexpressible"]
    assert "num_workers=0" in second["edits"][0]["text"]


def test_a_profile_larger_than_the_host_is_clamped_and_green(runc):
    profile = 'shm = "100g"\nmemory = "200000g"\ncpus = 4096\ngpus = 8\nranks = 3\n'
    code, results, printed = gated(QUICK, profile, *MPI)
    assert code == 0, printed
    assert {"memory", "cpus", "gpus"} <= clamps(results).keys()
    assert (
        printed.index("Scaled down") < printed.index("gpus: 8 -> 0") < printed.index("Not tested")
    )
    log = Path(results["scenarios"][0]["runs"][0]["log"])
    assert len(json.loads(log.with_name("record.json").read_text())["reports"]) == 3


@pytest.mark.slow
def test_an_image_whose_torch_does_not_import_is_red(derive):
    broken = {"/opt/stack/lib/python3.6/site-packages/torch/__init__.py": "from torch._C import *"}
    code, results, printed = gated(derive(files=broken), ROOMY)
    found = verdicts(results)
    assert (code, found["shm-dataloader"], found["cma-vader"]) == (1, "broken", "passed"), printed
    assert "No module named 'torch._C'" in printed
    assert summaries(results) == []


@pytest.mark.parametrize("path", ["/only", "/nowhere"])
def test_an_image_with_neither_torch_nor_mpi_cannot_be_judged(derive, path):
    python = {"/only/python3": '#!/bin/sh\nexec /opt/stack/bin/python3 "$@"'}
    code, results, printed = gated(
        derive(f"ENV PATH={path}", files=python), ROOMY, "--command", ":"
    )
    doubts = ("nothing-judged", "unreached-mpi")
    assert (code, findings(results)) == (3, dict.fromkeys(doubts, "inconclusive")), printed


def test_a_missing_image_or_engine_is_never_green(docker):
    profile = written("profile.toml", ROOMY)
    assert cli("gate", "ddp-harness-test:absent", "--profile", profile).returncode == 2
    assert cli("gate", "my/trainer", "--profile", profile, env=NO_ENGINE).returncode == 2
    done = cli("gate", QUICK, "--profile", profile, "--runtime", "docker", env=NO_ENGINE)
    assert (done.returncode, "no Docker engine" in done.stdout) == (3, True)


@pytest.mark.slow
def test_noise_is_red_only_against_a_baseline_that_lacked_it(runc):
    noisy, baseline = denying("process_vm_readv"), ("--baseline", "baseline.json")
    code, results, printed = gated(QUICK, noisy + 'cap_add = ["SYS_PTRACE"]', *MPI)
    assert (code, verdicts(results)) == (0, {"cma-vader": "noisy"}), printed
    assert gated(QUICK, ROOMY, *MPI, *baseline, "--accept")[0] == 0

    code, results, printed = gated(QUICK, noisy + 'env = {OMPI_MCA_pml = "x"}', *MPI, *baseline)
    assert (code, summaries(results)) == (1, [f"no OMPI_MCA_pml and {VADER_FIX}"]), printed
    waive("baseline.json", "cma-vader")
    assert verdicts(gated(QUICK, noisy, *MPI, *baseline)[1]) == {"cma-vader": "waived"}
    waive("baseline.json", "cma-vader", expires="2020-01-01")
    code, _, printed = gated(QUICK, noisy, *MPI, *baseline)
    assert (code, "its waiver expired on 2020-01-01" in printed) == (1, True)

    assert gated(QUICK, noisy, *MPI, *baseline, "--accept")[0] == 0
    assert gated(QUICK, noisy, *MPI, *baseline)[0] == 0
    assert len(json.loads(Path("baseline.json").read_text())["waivers"]) == 1


@pytest.mark.slow
def test_a_waiver_covers_neither_the_command_nor_a_broken_library(derive):
    broken = {"/opt/stack/lib/python3.6/site-packages/torch/__init__.py": "from torch._C import *"}
    image, options = derive(files=broken), (*SHM, "--command", f"echo '{BUS_ERROR}'")
    code, results, printed = gated(image, ROOMY, *options)
    assert "No module named 'torch._C'" in printed
    written("baseline.json", json.dumps(results))
    waive("baseline.json", "shm-dataloader")
    code, results, printed = gated(image, ROOMY, *options, "--baseline", "baseline.json")
    assert (code, verdicts(results)) == (1, {"shm-dataloader": "broken", "command": "failed"})

    written("baseline.json", json.dumps({**results, "waiver": []}))
    done = cli("gate", image, "--profile", "profile.toml", "--baseline", "baseline.json")
    assert (done.returncode, "Did you mean 'waivers'?" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_lost_library_is_red_and_a_red_is_not_accepted(runc):
    baseline = ("--baseline", "baseline.json")
    gated("stack:reference", ROOMY, *MPI, *baseline, "--accept")
    before = Path("baseline.json").read_text()
    code, results, _ = gated(QUICK, ROOMY, *MPI, *baseline)
    assert (code, findings(results)) == (1, {"lost-torch": "failed", "lost-mpi4py": "failed"})
    assert gated(QUICK, ROOMY, *MPI, *baseline, "--accept", "--command", "false")[0] == 1
    assert Path("baseline.json").read_text() == before


@pytest.mark.slow
def test_the_images_own_transport_is_used_and_a_shared_run_fails_only_the_scenario_that_it_shows(
    derive,
):
    ucx = "ENV OMPI_MCA_pml=ucx"
    code, results, printed = gated(
        derive(ucx), denying("process_vm_readv"), *MPI, "--only=cma-ucx", "--only=shm-ucx"
    )
    assert (code, summaries(results)) == (1, ["UCX_TLS=^cma"]), printed
    assert verdicts(results) == {"cma-vader": "failed", "cma-ucx": "failed", "shm-ucx": "blocked"}


def python(code):
    return shlex.join(["python3", "-c", code])


FILL = "open('/dev/shm/x', 'wb').writelines([bytes(1 << 20)] * 110)"
FORK = "import os, signal\nfor _ in range(40): os.fork() or signal.pause()"
RARER_LIMITS = [
    ('memory = "100m"', python(FILL), "256 MiB of shm and 256 MiB of memory"),
    (ROOMY + "pids = 32", python(FORK), "a limit of 1024 processes"),
    (ROOMY + "read_only = true", "touch /tmp/x", "a writable /tmp"),
    (ROOMY + "read_only = true", "touch /x", "a writable /tmp and a writable root filesystem"),
    (
        ROOMY + "ulimits = {nofile = 128}",
        python("[open('/dev/null') for _ in range(200)]"),
        "a higher ulimit on nofile",
    ),
]


@pytest.mark.long
@pytest.mark.parametrize(
    ("profile", "command", "fix"),
    [
        ('shm = "64m"', python(FILL) + " | cat", "1 GiB of shm"),
        (ROOMY + 'memory = "128m"', python("b'x' * (200 << 20)"), "512 MiB of memory"),
        *(pytest.param(*row, marks=pytest.mark.slow) for row in RARER_LIMITS),
    ],
)
def test_a_failing_command_gets_a_proven_fix(runc, profile, command, fix):
    needs(runc, memory="1g", pids=64)
    code, results, printed = gated(QUICK, profile, *MPI, "--command", command)
    assert (code, verdicts(results)["command"], summaries(results)) == (1, "failed", [fix]), printed
    assert scenario(results, "command")["runs"][-1]["outcome"] == "clean"


@pytest.mark.parametrize(
    ("setting", "code", "fixes"),
    [('OMPI_MCA_pml = "nonsense"', 1, ["no OMPI_MCA_pml"]), ('OMPI_MCA_btl = "openib"', 3, [])],
)
@pytest.mark.slow
def test_a_harmful_variable_is_found_unless_it_names_absent_hardware(runc, setting, code, fixes):
    profile = f'{ROOMY}[env]\nA = "1"\n{setting}\nB = "2"\nMASTER_ADDR = "node-0"\n'
    exit_code, results, printed = gated(QUICK, profile, *MPI)
    assert (exit_code, summaries(results)) == (code, fixes), printed


@pytest.mark.long
@pytest.mark.parametrize(
    ("profile", "arguments", "code", "words"),
    [
        ("", ["--command", "exit 7"], 1, "without the job file's limits it fails too"),
        ("", ["--command", python("while 1: 0"), "--command-timeout", "1"], 1, "ended as timeout"),
        ("gpus = 8", ["--command", "exit 7"], 3, "the job file's gpus could not be had"),
        (
            'env = {MASTER_ADDR = "a"}',
            ["--command", "test $MASTER_ADDR"],
            3,
            "MASTER_ADDR could not",
        ),
        (
            'read_only = true\nvolumes = ["/tmp", "/var/tmp"]',
            ["--command", "touch /var/tmp/x"],
            3,
            "the volume /var/tmp is not mounted",
        ),
        ('user = "nobody-here"', [], 3, "the target has no such account"),
    ],
)
def test_a_failure_with_no_fix(runc, profile, arguments, code, words):
    exit_code, results, printed = gated(QUICK, ROOMY + profile, *MPI, *arguments)
    assert (exit_code, summaries(results), words in printed) == (code, [], True), printed


def test_a_limit_whose_value_is_not_in_the_file_is_neither_green_nor_red(runc):
    script = written("run.sh", 'docker run --gpus "$GPUS" --shm-size "$SHM" my/trainer')
    code, results, printed = gated(QUICK, script, *MPI, "--command", python(FILL))
    assert (code, findings(results)) == (3, {"unknown-limit": "inconclusive"}), printed
    assert "does not give --shm-size;" in printed


def test_the_command_runs_as_the_image_and_the_profile_have_it(derive):
    image = derive("WORKDIR /var/tmp", "ENV OMP_NUM_THREADS=7 KEPT=image REPLACED=image")
    profile = f"""{ROOMY}user = "nobody"\nread_only = true\nvolumes = ["/scratch"]
        [env]\nREPLACED = "profile"\nTMPDIR = "/scratch/tmp"\nHF_TOKEN = "hunter2hunter2"
    """
    command = (
        "touch $TMPDIR/x && echo $(id -u):$(id -g) $PWD $KEPT $REPLACED [$PYTHONPATH$HF_TOKEN]"
    )
    code, results, printed = gated(image, profile, *MPI, "--command", command)
    assert code == 0, printed
    log = Path(scenario(results, "command")["runs"][0]["log"]).read_text()
    assert log == "65534:65534 /var/tmp image profile [/ddp-harness/site]\n"
    stored = [path.read_text() for path in Path(".ddp-harness").rglob("*") if path.is_file()]
    assert "hunter2" not in "".join([printed, json.dumps(results), *stored])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--only", "fork-mpi"], "has no production case"),
        (["--only", "shm"], "Did you mean"),
        (["--accept"], "--baseline FILE"),
        (["--baseline", "none.json"], "--accept"),
        (["--baseline", "profile.toml"], "not valid JSON"),
        (["--baseline", "no/such/folder.json", "--accept"], "cannot write"),
        (["--batch-bytes", "64"], "Did you mean '64m'"),
        (["--ranks", "0"], "1 or more"),
        (["--command", " "], "--command is empty"),
        (["--json", "profile.toml"], "a file of its own"),
    ],
)
@pytest.mark.commands
def test_wrong_input_is_found_before_anything_runs(arguments, words):
    done = cli("gate", "stack:reference", "--profile", written("profile.toml", ROOMY), *arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert not Path(".ddp-harness").exists()


@pytest.mark.slow
def test_pytest_is_red_with_the_fix_and_never_green_on_nothing(runc, pytester):
    Path("profile.toml").write_text(f'{ROOMY}[env]\nOMPI_MCA_pml = "nonsense"\n')
    options = [ROOT / "scenarios", "--rootdir=.", "-c=/dev/null", "--target", QUICK]
    options += ["--profile", Path("profile.toml").absolute(), "--ranks", "3"]
    red = pytester.runpytest_subprocess(*options, "-k", "vader", "-n", "1")
    red.assert_outcomes(failed=1)
    red.stdout.fnmatch_lines(["*with no OMPI_MCA_pml, cma-vader just passed*", "*3 rank(s)*"])
    nothing = pytester.runpytest_subprocess(*options, "-k", "dataloader or fork-mpi")
    assert (nothing.ret, set(nothing.parseoutcomes())) == (1, {"skipped", "deselected", "errors"})
    misused = pytester.runpytest_subprocess("--baseline", "baseline.json")
    misused.stderr.fnmatch_lines(["*--baseline is for the gate*"])
