"""Real jobs, none of which knows of the harness. The benchmark has many more."""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import (
    BARE,
    ROOT,
    cli,
    documented_commands,
    gated,
    judged,
    needs,
    run_documented,
    verdicts,
)

SMALL = f"stack:{BARE}"
TORCHRUN = "torchrun --standalone --nproc_per_node=2 train.py"
TRAIN = """
import glob, os, sys, time
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
{before}
for step in range({steps}):
    optimizer.zero_grad()
    model(torch.randn(16, 8)).square().mean().backward()
    optimizer.step()
    {each}
dist.barrier()
os._exit(0)
"""
LINE_OF_EACH = 16


def script(before="", each="", steps=10, path="train.py"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(TRAIN.format(before=before, each=each, steps=steps))


def diagnosed(target, *arguments, env=None):
    done = cli("diagnose", target, *arguments, "--json", "-", env=env)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout), done.stderr


def of_the_script(command=TORCHRUN, *arguments):
    return diagnosed("stack:reference", "--copy", "train.py", "--command", command, *arguments)


def blame(found):
    first = found["findings"][0]
    return first["kind"], *(first["places"][0][key] for key in ("rank", "file", "line"))


@pytest.mark.slow
@pytest.mark.usefixtures("reference")
def test_the_docs_page_from_a_hang_to_its_line():
    page = (ROOT / "docs/start/diagnose-a-hang.md").read_text()
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)))
    Path("train.py").write_text(blocks["python"])
    (hang, code), mended = documented_commands(page)
    printed = run_documented(f"{hang} --keep logs-alone", code)
    assert [line for line in blocks["text"].splitlines() if line not in printed] == []
    assert "finds reproduced" in printed
    assert Path("ranks.html").read_text().count("Last collectives") == 2
    Path("train.py").write_text(blocks["python"].replace(" and rank == 0", ""))
    assert "clean; 2 rank(s) on 1 node(s), 20 optimizer step(s)" in run_documented(*mended)
    assert "logs-alone: reproduced" in run_documented("ddp-harness run logs-alone", 0)


@pytest.mark.slow
@pytest.mark.usefixtures("reference")
def test_a_crash_on_another_node_though_the_script_replaces_its_pythonpath():
    script(each="assert step < 3 or rank == 0, 'a bad batch'")
    launcher = "torchrun --nnodes=2 --master_addr=10.9.8.7 --nproc_per_node=1"
    command = f"export PYTHONPATH=/nowhere; {launcher} train.py"
    code, found, printed = of_the_script(command, "--nodes", "2")
    assert (code, blame(found)) == (1, ("crash", 1, "train.py", LINE_OF_EACH)), printed
    assert found["findings"][0]["error"] == "AssertionError: a bad batch"
    assert [rank["node"] for rank in found["ranks"]] == ["node0", "node1"]


@pytest.mark.slow
@pytest.mark.usefixtures("reference")
def test_an_mpi_rank_that_spins_is_a_hang_and_one_that_works_is_not():
    Path("train.py").write_text(
        "import hashlib, time\n"
        "from mpi4py import MPI\n"
        "comm, until = MPI.COMM_WORLD, time.time() + 4\n"
        "while comm.allreduce(time.time() < until): pass\n"
        "if comm.rank == 0:\n"
        "    time.sleep(4)\n"
        "    hashlib.pbkdf2_hmac('sha512', b'', b'', 8_000_000)\n"
        "comm.Barrier()\n"
        "if comm.rank == 1:\n"
        "    comm.bcast(None, root=0)\n"
    )
    command = "mpirun --allow-run-as-root --oversubscribe -np 2 python train.py"
    code, found, printed = of_the_script(command, "--nodes", "2", "--patience", "3")
    assert (code, blame(found)) == (1, ("collective-mismatch", 1, "train.py", 10)), printed
    assert found["ranks"][1]["node"] == "node1"


@pytest.mark.long
@pytest.mark.usefixtures("reference")
def test_silent_faults_are_found_and_kept():
    script(before="torch.manual_seed(0)", each="model.module.bias.data += rank * (step == 3)")
    code, found, printed = of_the_script(TORCHRUN, "--keep", "drift")
    drift, data = found["findings"]
    assert (code, found["outcome"]) == (1, "wrong"), printed
    assert (drift["kind"], drift["step"], drift["parameter"]) == ("replicas-differ", 4, "bias")
    assert (data["kind"], data["scenario"]) == ("same-data", "ddp-sampler-missing")
    assert "finds reproduced" in found["kept"]
    assert "Warning" not in Path(found["log"]).read_text()  # of the watcher's doing
    script(path="scenarios/drift/train.py")
    assert verdicts(judged("drift")[1]) == {"drift": "not-reproduced"}


@pytest.mark.usefixtures("bare")
def test_a_limit_is_proved_on_the_job_and_kept_with_its_fix(runc):
    needs(runc, memory="256m")
    Path("fill.py").write_text("import os\n\ncache = bytearray(os.urandom(1) * (100 << 20))\n")
    Path("p.toml").write_text('memory = "128m"')
    arguments = ["--profile", "p.toml", "--copy", "fill.py", "--command", "python fill.py"]
    code, found, printed = diagnosed(SMALL, *arguments, "--keep", "cache")
    assert (code, found["outcome"]) == (1, "crash"), printed
    assert "OOM-killed at the limit of 128 MiB" in found["findings"][0]["summary"]
    assert "of memory" in found["fixes"][0]["summary"]
    assert found["kept"].endswith("finds reproduced: the symptom showed; 1 fix proved"), printed


@pytest.mark.usefixtures("bare")
def test_python_3_6_is_watched_and_keeps_a_package_named_as_ours():
    Path("code").mkdir()
    Path("code/harness.py").write_text("def main():\n    raise KeyError(1)\n")
    Path("code/run.py").write_text("import harness\nharness.main()\n")
    code, found, printed = diagnosed(SMALL, "--copy", "code", "--command", "python code/run.py")
    assert (code, blame(found)) == (1, ("crash", 0, "code/harness.py", 2)), printed


@pytest.mark.usefixtures("bare")
@pytest.mark.parametrize(
    ("source", "command", "options", "expected"),
    [
        ("exit(3)", "RANK=1 python t.py", [], ("crash", 1)),
        ("1 / (os.environ['RANK'] == '0')", "python t.py", ["--nodes", "2"], ("crash", 1)),
        ("1 / 0", "RANK=1 python t.py | cat", [], ("crash", 1)),
        (
            "os.read(os.pipe()[0], 1)",
            "while sleep 1; do :; done & RANK=0 python t.py",
            ["--patience", "2", "--command-timeout", "60"],
            ("stalled", 0),
        ),
    ],
)
def test_however_a_script_is_started_its_line_is_named(source, command, options, expected):
    Path("mpi4py.py").touch()
    Path("t.py").write_text(f"import os, mpi4py\n{source}\n")
    copies = ["--copy", "t.py", "--copy", "mpi4py.py"]
    code, found, printed = diagnosed(SMALL, *copies, "--command", command, *options)
    assert (code, blame(found)) == (1, (*expected, "t.py", 2)), printed


@pytest.mark.usefixtures("bare")
def test_the_gate_is_red_on_a_failure_that_a_pipe_hides():
    Path("t.py").write_text("1 / 0")
    options = ["--only", "command", "--copy", "t.py", "--command", "RANK=0 python t.py | cat"]
    code, _, printed = gated(SMALL, 'shm = "64m"', *options)
    assert (code, "hides a rank's failure: ZeroDivisionError" in printed) == (1, True), printed


@pytest.mark.usefixtures("bare")
@pytest.mark.parametrize("value", ["${PYTHONPATH:-.}", "$PYTHONPATH:/src", "/src:${PYTHONPATH}"])
def test_a_script_that_counts_on_an_unset_pythonpath(value):
    Path("code").mkdir()
    Path("code/t.py").write_text("import beside")
    Path("beside.py").write_text("1 / 0")
    Path("run.sh").write_text(f'export PYTHONPATH="{value}"\npython code/t.py\n')
    copies = ["--copy", "code", "--copy", "beside.py", "--copy", "run.sh"]
    _, found, printed = diagnosed(SMALL, *copies, "--command", "sh run.sh")
    assert blame(found) == ("crash", 0, "beside.py", 1), printed


@pytest.mark.usefixtures("bare")
def test_a_variable_of_the_callers_reaches_no_record_and_no_kept_scenario():
    Path("t.py").write_text("import os\nassert 0, 'refused: ' + os.environ['QUOTED']\n")
    env = {"QUOTED": "hunter2-quoted", "UNUSED": "hunter2-unused"}
    options = ["--copy", "t.py", "--command", "python t.py", "--env", "QUOTED", "--env", "UNUSED"]
    diagnosed(SMALL, *options, "--keep", "refused", env=env)
    kept = Path("scenarios/refused/scenario.py").read_text()
    assert ("refused: (withheld)" in kept, "hunter2" in kept) == (True, False)
    records = [path.read_text() for path in Path(".ddp-harness").rglob("*") if path.is_file()]
    assert "hunter2-unused" not in "".join(records)


STANDS_STILL = "cd /tmp; touch mpi4py.py; python -c 'import mpi4py, os; os.read(os.pipe()[0], 1)'"
LOOKUP = "python -c \"import socket; socket.getaddrinfo('a.invalid', 1)\""


@pytest.mark.usefixtures("bare")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("true", "was seen to import torch or mpi4py"),
        ("cat /data/labels.csv", "Supply it with --mount SRC:/data"),
        ("python -c \"import os; os.environ['HUB_TOKEN']\"", "Pass it with --env HUB_TOKEN"),
        (LOOKUP, "no network here"),
        (f"{LOOKUP}; {STANDS_STILL}", "no network here"),
        ("python -c \"import os; os.environ['DATA_URL']\"", "Pass it with --env DATA_URL"),
        ("while :; do :; done", "End it with --steps N"),
    ],
)
def test_what_says_nothing_of_the_job_is_exit_3(command, words):
    Path("p.yaml").write_text("services:\n  a: {volumes: [data:/data], env_file: absent.env}\n")
    limit = ["--command-timeout", 2 if "while" in command else 60, "--patience", 3]
    arguments = ["--profile", "p.yaml", "--command", command, *limit]
    code, found, printed = diagnosed(SMALL, *arguments)
    assert (code, words in found["cannot_tell"]) == (3, True), printed


@pytest.mark.usefixtures("bare")
def test_nodes_that_each_run_alone_are_no_job():
    Path("mpi4py.py").touch()
    Path("t.py").write_text("import time, mpi4py\ntime.sleep(1)\n")
    options = ["--copy", "t.py", "--copy", "mpi4py.py", "--command", "python t.py", "--nodes", "2"]
    code, found, printed = diagnosed(SMALL, *options)
    assert (code, "did not form one job over 2 nodes" in found["cannot_tell"]) == (3, True), printed


@pytest.mark.usefixtures("bare")
def test_the_line_to_run_it_again_works_and_no_secret_is_kept():
    Path("data").mkdir()
    Path("data/code").write_text("7")
    Path("t.sh").write_text('test -n "$HUB_TOKEN" && exit "$(cat /data/code)"')
    Path("p.toml").write_text('shm = "64m"')
    options = ["--only", "command", "--copy", "t.sh", "--mount", "data:/data", "--env", "HUB_TOKEN"]
    options += ["--command", "cat <<E\n a\nE\nsh t.sh", "--command-timeout", "77"]
    env = {"HUB_TOKEN": "hunter2-hunter2", "PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    first = cli("gate", SMALL, "--profile", "p.toml", *options, env=env)
    line = first.stdout.partition("to run that again:\n")[2].splitlines()[0]
    again = subprocess.run(
        line, shell=True, capture_output=True, text=True, env={**os.environ, **env}
    )
    assert "--command-timeout 77" in line
    for done in (first, again):
        assert (done.returncode, "ended with exit 7: a" in done.stdout) == (1, True), done.stdout
    kept = [path.read_text() for path in Path(".ddp-harness").rglob("*") if path.is_file()]
    assert "hunter2" not in "".join([*kept, first.stdout])


@pytest.mark.usefixtures("bare")
@pytest.mark.slow
def test_size_and_compare_run_the_job_with_its_volumes():
    Path("data").mkdir()
    Path("data/set").write_bytes(bytes(8 << 20))
    Path("compose.yaml").write_text(
        "services:\n  a: {command: cp set /dev/shm, working_dir: /data, volumes: [./data:/data]}\n"
    )
    job = ["--profile", "compose.yaml", "--job", "--json", "-"]
    sized = cli("size", "shm", "--target", SMALL, *job)
    assert 8 << 20 <= json.loads(sized.stdout)["smallest_passing"] <= 9 << 20, sized.stderr
    compared = cli("compare", SMALL, SMALL, "--only", "command", *job)
    (pair,) = (one for one in json.loads(compared.stdout)["unchanged"] if one["id"] == "command")
    assert (compared.returncode, pair["old"], pair["new"]) == (0, "passed", "passed")


COMPOSE = """
services:
  train:
    command: torchrun --nnodes=1 --rdzv_endpoint=head.cluster:1 --nproc_per_node=2 train.py
    working_dir: /app
    user: "1000"
    environment: {USER: trainer, HOME: /tmp}
    volumes: ["./code:/app:ro", "./data:/data"]
"""
POD = """
kind: Pod
apiVersion: v1
spec:
  containers:
    - name: train
      command: [torchrun, --nproc_per_node=2]
      args: [train.py]
      workingDir: /app
      volumeMounts: [{name: code, mountPath: /app}, {name: data, mountPath: /data}]
  volumes:
    - {name: code, configMap: {name: code}}
    - {name: data, persistentVolumeClaim: {claimName: data}}
"""


def checksums():
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in Path("data").iterdir()}


@pytest.mark.usefixtures("reference")
@pytest.mark.slow
def test_the_gate_runs_a_files_job_and_leaves_its_folders_alone(derive):
    reads = "assert open(glob.glob('/data/*.csv')[0]).read() == '1'; dist.barrier()"
    script(reads, "open('/data/a.csv', 'w').write('2')", steps=10**9, path="code/train.py")
    Path("data").mkdir()
    Path("data/a.csv").write_text("1")
    Path("data/a.csv").chmod(0o666)
    Path("compose.yaml").write_text(COMPOSE)
    Path("pod.yaml").write_text(POD)
    image, before = derive(stack="reference"), checksums()
    job = ["--job", "--only", "command", "--steps", "5"]

    code, results, printed = gated(image, Path("compose.yaml"), *job)
    assert (code, verdicts(results)) == (0, {"command": "passed"}), printed
    assert "your own job (2 rank(s) on 1 node(s), 5 optimizer step(s))" in printed

    code, _, printed = gated(image, Path("pod.yaml"), *job, "--mount", "code:/app")
    assert (code, "Supply it with --mount SRC:/data" in printed) == (3, True), printed

    job += ["--mount", "code:/app", "--mount", "data:/data"]
    code, _, printed = gated(image, Path("pod.yaml"), *job, "--nodes", "2")
    assert (code, "4 rank(s) on 2 node(s)" in printed) == (0, True), printed
    assert checksums() == before


@pytest.mark.slow
@pytest.mark.usefixtures("reference")
def test_the_gate_explains_a_hang():
    script(each="rank and step == 2 and os.read(os.pipe()[0], 1)")
    options = ["--only", "command", "--copy", "train.py", "--command", TORCHRUN, "--patience", "3"]
    code, results, printed = gated("stack:reference", 'shm = "64m"', *options)
    assert (code, blame(results["gate"]["job"])) == (1, ("stalled", 1, "train.py", LINE_OF_EACH))
    assert f"rank 1 stands at train.py:{LINE_OF_EACH}; rank 0 waits in backward" in printed
