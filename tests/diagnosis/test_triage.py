"""What triage answers. The libraries' lines are typed here; logs/ is from our own runs."""

import gzip
import io
import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness import Crash
from harness.cli import app
from harness.core.errors import InputError
from harness.core.limits import Limits
from harness.core.record import Record
from harness.core.spec import Spec
from harness.diagnosis.cause import cause, diagnose
from harness.diagnosis.outcome import Outcome
from harness.diagnosis.triage import likeliest, triage
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of
from harness.scenario.symptom import has_text
from support import COMMAND, declare

KNOWN = {entry.scenario.id: entry.scenario for entry in catalogue.built_in()}
OWN_LOGS = {
    path.stem: json.loads(path.read_text()) for path in Path(__file__).parent.glob("logs/*.json")
}

BUS_ERROR = "RuntimeError: DataLoader worker (pid 4748) is killed by signal: Bus error."
NO_SPACE = "OSError: [Errno 28] No space left on device"
EXIT = "ERROR:torch.distributed.elastic.multiprocessing.api:failed (exitcode: {}) local_rank: 0"
VADER = "[f3363b50bf60:207940] Read -1, expected 6449, errno = {}"
WATCHDOG = "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=5)"
SEGFAULT = "ERROR: Unexpected segmentation fault encountered in worker."
DEEPSPEED = "[ERROR] [launch.py:321:sigkill_handler] ['python'] exits with return code = {}"
BARRIER = (
    "RuntimeError: Timed out initializing process group in store based barrier on rank: 0, "
    "for key: store_based_barrier_key:1 (world_size={}, worker_count={}, timeout=0:30:00)"
)
OLD_CUDA_OOM = (
    "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 15.78 GiB total "
    "capacity; {} already allocated; 9.75 MiB free; 1.02 GiB reserved in total by PyTorch)"
)
NEW_CUDA_OOM = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total "
    "capacity of 79.15 GiB of which 310.25 MiB is free. Of the allocated memory {} is allocated"
)
CASCADE = """\
RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] Connection closed by peer
ConnectionResetError: [Errno 104] Connection reset by peer
WARNING:torch.distributed.elastic.multiprocessing.api:Sending process 472 closing signal SIGTERM
torch.distributed.elastic.multiprocessing.errors.ChildFailedError: train.py FAILED"""


def triaged(*lines, known=None):
    return triage(io.StringIO("\n".join(lines)), known or list(KNOWN.values()))


def ids(*lines):
    return [match.scenario.id for match in triaged(*lines).matches]


FOUNDING_LINES = {
    f"{BUS_ERROR} It is possible that dataloader's workers are out of shared memory.": (
        "shm-dataloader"
    ),
    NO_SPACE: "shm-enospc",
    "torch.cuda.OutOfMemoryError: CUDA out of memory.": "cuda-oom-shared-device",
    "RuntimeError: cuDNN error: CUDNN_STATUS_ALLOC_FAILED": "cuda-oom-shared-device",
    "RuntimeError: cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR, when calling "
    "`cusolverDnCreate(handle)`.": "cuda-oom-shared-device",
    f"[>>>>] 3591/3591, 30.1 task/s, elapsed: 119s, ETA: 0s{EXIT.format(-9)}\n"
    "UserWarning: resource_tracker: There appear to be 11 leaked semaphore objects": (
        "oom-validation"
    ),
    "2023-04-07 20:13:21.741 [206/train/707 (pid 32119)] [job] OSError: [Errno 14] Bad address": (
        "errno14-read"
    ),
    "cma_ep.c:81 process_vm_readv(pid=9) returned -1: Operation not permitted": "cma-ucx",
    VADER.format(1): "cma-vader",
    "*** glibc detected *** python: munmap_chunk(): invalid pointer: 0x00007fc92f8d8950 ***": (
        "fork-mpi"
    ),
}
OTHER_LINES = {
    "RuntimeError: unable to open shared memory object </torch_1_2> in read-write mode": (
        "nofile-ancdata"
    ),
    "[host:31 :0:95] Caught signal 7 (Bus error: nonexistent physical address)": "shm-nccl",
    "mpirun noticed that process rank 1 exited on signal 7 (Bus error).": "shm-mpi",
    "ifa != nullptr. Unable to find address for: eth0": "gloo-ifname",
    VADER.format(38): "cma-vader",
    DEEPSPEED.format(-9): "oom-per-rank",
    f"Loading checkpoint shards:  50%\n{EXIT.format(-9)}": "oom-per-rank",
    BARRIER.format(4, 16): "double-launch",
    BARRIER.format(16, 32): "double-launch",
    BARRIER.format(16, 8): "rendezvous-world-size",
    OLD_CUDA_OOM.format("980.00 MiB"): "cuda-oom-shared-device",
    NEW_CUDA_OOM.format("6.10 GiB"): "cuda-oom-shared-device",
    f"{NO_SPACE}: '/dev/shm/cache'": "shm-enospc",
    f'File "torch/serialization.py", line 604, in _save\n{NO_SPACE}': "checkpoint-disk-full",
    "Namespace(save_checkpoint=True)\nRuntimeError: unable to write to file </torch_7_1_4>: "
    "No space left on device (28)": "shm-dataloader",
    f"{SEGFAULT}\nmpirun detected that one or more processes exited": "fork-mpi",
}


@pytest.mark.parametrize(("log", "name"), [*FOUNDING_LINES.items(), *OTHER_LINES.items()])
def test_the_first_answer(log, name):
    assert ids(log, CASCADE)[:1] == [name]


@pytest.mark.parametrize(
    "log",
    [
        "",
        CASCADE,
        EXIT.format(1),
        EXIT.format(-11),
        DEEPSPEED.format(1),
        DEEPSPEED.format(-11),
        VADER.format(14),
        SEGFAULT,
        OLD_CUDA_OOM.format("14.61 GiB"),
        NEW_CUDA_OOM.format("76.10 GiB"),
        f"{NO_SPACE}: '/data/cache'",
        f'File "/usr/lib/python3.10/tempfile.py", line 622, in func_wrapper\n{NO_SPACE}',
        "fcntl.flock(lock, flags)\nBlockingIOError: [Errno 11] Resource temporarily unavailable",
        "The server socket cannot be initialized (errno: 97 - Address family not supported).",
        "UserWarning: resource_tracker: There appear to be 11 leaked semaphore objects",
    ],
)
def test_no_match_rather_than_a_guess(log):
    assert ids(log) == []


def test_the_hostname_is_not_taken_for_the_interface():
    assert "gloo-ifname" not in ids("rp != nullptr. Unable to find address for: enterprise")


@pytest.mark.parametrize(
    ("log", "confidence", "doubt"),
    [
        (BUS_ERROR, "high", ""),
        (VADER.format(1), "medium", "cma-ptrace prints the same line"),
        (WATCHDOG, "(medium|low)", "waits like this for one that has died"),
        (EXIT.format(-9), "low", "cannot show who sent a SIGKILL"),
        ("      Reason:       OOMKilled", "low", "what filled the memory"),
        (NO_SPACE, "low", "whether /dev/shm or a disk was full"),
        (
            "PytorchStreamReader failed reading zip archive: failed finding central dir",
            "low",
            "clue",
        ),
    ],
)
def test_it_says_how_sure_it_is(log, confidence, doubt):
    first = triaged(log).matches[0]
    assert re.fullmatch(confidence, first.confidence)
    assert doubt in "".join(first.doubts)


def test_a_kill_lists_each_way_of_filling_memory():
    assert {"oom-per-rank", "oom-validation", "shm-counts-as-memory"} <= {*ids("OOMKilled")}


@pytest.mark.parametrize(
    ("lines", "order"),
    [
        ([VADER.format(38), BUS_ERROR], ["shm-dataloader", "cma-vader"]),
        ([WATCHDOG, BUS_ERROR], ["shm-dataloader", "nccl-timeout"]),
        ([DEEPSPEED.format(-9), BUS_ERROR], ["shm-dataloader", "oom-per-rank"]),
        ([NO_SPACE, BUS_ERROR], ["shm-enospc", "shm-dataloader"]),
        ([BUS_ERROR, NO_SPACE], ["shm-dataloader", "shm-enospc"]),
    ],
)
def test_the_first_crash_outranks_later_ones_and_clues_and_waits_and_noise(lines, order):
    assert ids(CASCADE, *lines) == order


def test_a_wait_after_an_unknown_error_is_its_aftermath():
    found = triaged(CASCADE, "[rank0]: KeyError: 'label'", WATCHDOG)
    assert (found.matches, found.unexplained) == ((), "[rank0]: KeyError: 'label'")
    assert [match.line for match in found.aftermath] == [WATCHDOG]
    assert triaged(BUS_ERROR, "KeyError: 'label'").unexplained is None


def own_logs(case):
    return [
        pytest.param(name, logs[case], id=f"{name} on {stack}")
        for stack, stored in OWN_LOGS.items()
        for name, logs in stored.items()
        if case in logs
    ]


def test_each_cpu_scenario_has_its_logs_here():
    on_cpu = {name for name, scenario in KNOWN.items() if not gpus_of(scenario)}
    stored = {name for name, logs in OWN_LOGS["reference"].items() if "fault" in logs}
    assert stored == on_cpu, "Run tests/diagnosis/refresh_logs.py on a results file."


@pytest.mark.parametrize(("name", "lines"), own_logs("fault"))
def test_a_scenario_matches_its_own_fault_unless_that_is_silent(name, lines):
    """The log of a silent one points to it or to nothing, and never elsewhere."""
    found = ids(*lines)
    assert name in found or not (found or has_text(KNOWN[name].symptom))


@pytest.mark.parametrize(("name", "lines"), own_logs("control"))
def test_a_control_matches_nothing(name, lines):
    assert ids(*lines) == []


@pytest.mark.parametrize(
    "clues", ["text", [["a list"]], [7], [()], ["("], ["x*"], ["!alone"], [("ok", "!(")]]
)
def test_bad_clues_are_refused(clues):
    with pytest.raises(InputError):
        replace(KNOWN["cma-ucx"], clues=clues)


def test_a_clue_can_set_terms_for_a_symptom():
    def confidences(clues, *lines):
        mine = replace(KNOWN["shm-dataloader"], symptom=Crash("jammed"), clues=clues)
        return [match.confidence for match in triaged(*lines, known=[mine]).matches]

    assert confidences([], "jammed") == ["high"]
    assert confidences(["jammed"], "jammed") == ["low"]
    assert confidences([("jammed", "reader")], "jammed") == []
    assert confidences([("jammed", "reader")], "reader", "jammed") == ["high"]
    assert confidences([("jammed", "!printer")], "jammed") == ["high"]
    assert confidences([("jammed", "!printer")], "jammed", "printer") == []


def invoked(*arguments):
    return CliRunner().invoke(app, ["triage", *arguments], catch_exceptions=False).stdout


def test_a_users_scenario_extends_it():
    declare("tape", parent="my own", symptom="Crash('tape jammed')", trigger="'confirmed'")
    Path("job.log").write_text("epoch 1\nIOError: tape jammed \x1b]0;title\x07\u202e\n")
    printed = invoked("job.log", "--scenarios", "my own", "--json", "out.json")
    assert printed.startswith("tape (high confidence): A test\n    | IOError: tape jammed")
    assert "ddp-harness run tape --scenarios 'my own' --target YOUR_IMAGE" in printed
    assert "4 MiB of /dev/shm" in printed
    assert printed.replace("\n", "").isprintable()
    assert [match["id"] for match in json.loads(Path("out.json").read_text())["matches"]] == [
        "tape"
    ]
    assert invoked("job.log").startswith("no match")


@pytest.mark.parametrize("name", ["absent.log", ".", "cut.gz", "corrupt.gz"])
def test_a_log_that_cannot_be_read_is_an_input_error(name):
    whole = gzip.compress(CASCADE.encode())
    Path("cut.gz").write_bytes(whole[:60])
    Path("corrupt.gz").write_bytes(whole[:10] + b"\xff" * 60)
    with pytest.raises(InputError, match=f"cannot read {name}"):
        invoked(name)


def test_gzip_from_standard_input_to_json_on_standard_output():
    log = gzip.compress(f"{BUS_ERROR}\n".encode())
    done = subprocess.run([*COMMAND, "triage", "-", "--json", "-"], input=log, capture_output=True)
    (match,) = json.loads(done.stdout)["matches"]
    assert done.returncode == 0
    assert (match["id"], match["line"], match["confidence"]) == (
        "shm-dataloader",
        BUS_ERROR,
        "high",
    )


def explained(log, exit_code=1, **counters):
    limits = Limits()
    spec = Spec(target="t", runtime="r", limits=limits, command=("x",), ranks=0, deadline=9)
    seen = {"capabilities": limits.capabilities, "seccomp": True, "oom_killer": True}
    record = Record(spec=spec, readback=seen, exit_code=exit_code, log=log, **counters)
    diagnosis = diagnose(record, None, list(KNOWN.values()), likeliest)
    return diagnosis, cause(record, diagnosis)


def test_a_command_that_passed_is_failed_by_a_symptom_but_not_by_a_common_error():
    handled = "BlockingIOError: [Errno 11] Resource temporarily unavailable"
    assert explained(handled, exit_code=0)[0].finding.outcome == Outcome.CLEAN
    assert explained(BUS_ERROR, exit_code=0)[0].finding.outcome == Outcome.SYMPTOM


def test_the_gate_names_a_clue_and_judges_without_it():
    line = DEEPSPEED.format(-7)
    diagnosis, reason = explained(f"{line}\nbye")
    assert reason == f"ended with exit 1: bye; likeliest shm-nccl (low confidence): {line}"
    assert (diagnosis.finding.outcome, diagnosis.shown) == (Outcome.OTHER_FAILURE, ())
    assert diagnosis.exhausted is None
    assert explained(line, exit_code=0)[0].finding.outcome == Outcome.CLEAN


def test_the_gate_believes_its_counters_over_the_log():
    assert "likeliest" not in explained(EXIT.format(-9), oom_kills=0)[1]
    assert "likeliest oom-" in explained(EXIT.format(-9), oom_kills=None)[1]
    assert explained(EXIT.format(-9), oom_kills=1)[1].startswith("was OOM-killed")
    assert "likeliest" not in explained(VADER.format(1))[1]


def test_the_gate_picks_the_root_among_several_symptoms():
    log = "KeyError: 'getpwuid(): uid not found: 7'\nRuntimeError: Address already in use"
    reason = explained(log)[1]
    assert "; likeliest uid-no-passwd (high confidence): KeyError: 'getpwuid()" in reason
