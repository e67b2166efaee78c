"""The GPU scenarios, as far as they can be checked with no GPU."""

import re

import pytest

from harness.reproduce import gpu_runs
from harness.results.result import Result, Status
from harness.results.verdict import Verdict
from harness.scenario import catalogue
from harness.scenario.cases import CONTROL, FAULT, Case, gpus_of, remedies
from harness.scenario.conditions import environment, launch_of, required_limits
from harness.scenario.devices import Placement
from harness.scenario.symptom import matching_line
from support import ROOT

ENTRIES = {entry.scenario.id: entry for entry in catalogue.built_in()}
ON_GPU = {name: entry.scenario for name, entry in ENTRIES.items() if gpus_of(entry.scenario)}

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 47.00 GiB. "
FREE = OOM + "GPU 0 has a total capacity of 79.18 GiB of which 31.10 GiB is free. "
OURS = "Including non-PyTorch memory, this process has 520.00 MiB memory in use. "
NONE_HELD = "Of the allocated memory 0 bytes is allocated by PyTorch, and 0 bytes is reserved"
OLD_OOM = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 23.80 GiB "
SEGMENT = "NCCL WARN Error while creating shared memory segment "
EXTEND = "misc/shmutils.cc:88 NCCL WARN Error: failed to extend /dev/shm/nccl-aB3dEf to 96 bytes"
WATCHDOG = "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=4, "

# In the wordings of public reports and of the libraries' sources, older releases and newer.
LINES = {
    "fork-cuda": ["RuntimeError: Cannot re-initialize CUDA in forked subprocess. To use CUDA with"],
    "shm-nccl": [
        "include/shm.h:28 NCCL WARN Call to posix_fallocate failed : No space left on device",
        "include/shm.h:28 NCCL WARN Call to posix_fallocate failed: No space left on device",
        SEGMENT + "nccl-shm-recv-0123456789abcdef-0-1-3 (size 9637888)",
        "Error while creating shared memory segment /dev/shm/nccl-aB3dEf (size 7340384)",
        SEGMENT + "/dev/shm/nccl-aB3dEf (size 9637888), error: No space left on device (28)",
        EXTEND,
        EXTEND + ", error: No space left on device (28)",
    ],
    "cuda-oom-shared-device": [
        FREE + "Process 7 has 47.51 GiB memory in use. " + OURS + NONE_HELD,
        FREE + "Process 7 has 520.00 MiB memory in use. Process 8 has 47.51 GiB memory in use. ",
        FREE + NONE_HELD,
        OLD_OOM + "total capacity; 0 bytes already allocated; 1.20 GiB free; 0 bytes reserved",
    ],
    "cuda-invalid-ordinal": [
        "RuntimeError: CUDA error: invalid device ordinal",
        "[rank1]: torch.AcceleratorError: CUDA error: invalid device ordinal",
        "RuntimeError: cuda runtime error (10) : invalid device ordinal at Module.cpp:33",
        "RuntimeError: cuda runtime error (101) : invalid device ordinal at Module.cpp:59",
    ],
    "nccl-duplicate-gpu": [
        "Duplicate GPU detected : rank 1 and rank 0 both on CUDA device a4000",
        "init.cc:497 NCCL WARN Duplicate GPU detected : rank 2 and rank 0 both on CUDA device 1000",
        "NCCL WARN Multiple Ranks are using the same GPU/Partition. Set NCCL_MULTI_RANK_GPU_ENABLE",
    ],
    "nccl-timeout": [
        f"[E ProcessGroupNCCL.cpp:821] {WATCHDOG}OpType=ALLREDUCE, Timeout(ms)=1800000) ran for",
        f"Process group watchdog thread terminated with exception: {WATCHDOG}OpType=BROADCAST",
    ],
    None: [
        FREE + OURS + NONE_HELD,
        FREE + "Process 7 has 47.51 GiB memory in use. Of the allocated memory 47.00 GiB is",
        FREE + "Process 7 has 30.00 MiB memory in use. " + OURS,
        OLD_OOM + "total capacity; 22.04 GiB already allocated; 0 bytes free; 22.69 GiB reserved",
        "NCCL WARN Error while attaching to shared memory segment /dev/shm/nccl- (size 0)",
        SEGMENT + "/dev/shm/nccl-aB3dEf (size 9637888), error: Too many open files (24)",
        "ncclInvalidUsage: This usually reflects invalid usage of NCCL library.",
        "RuntimeError: CUDA error: invalid argument",
        "RuntimeError: unable to write to file </torch_12_34_0>: No space left on device (28)",
        "Timed out waiting 1800000ms for recv operation to complete",
    ],
}


@pytest.mark.parametrize(("name", "line"), [(n, line) for n in LINES for line in LINES[n]])
def test_a_reported_line_is_its_own_scenarios_and_no_others(name, line):
    matching = [one.id for one in ON_GPU.values() if matching_line(one.symptom, [line])]
    assert matching == ([name] if name else [])


@pytest.mark.parametrize("name", [name for name in LINES if name])
def test_one_gpu_shows_the_failure_and_proves_a_fix(name):
    placement = Placement(ON_GPU[name], "cpu")
    gpus = {
        case: required_limits(placement.conditions(case)).gpus
        for case in (CONTROL, FAULT, *remedies(ON_GPU[name]))
    }
    assert {count for case, count in gpus.items() if case.kind != "fix"} == {1}
    assert 1 in [count for case, count in gpus.items() if case.kind == "fix"]
    assert placement.needs == ["torch", "cuda"]
    assert ON_GPU[name].production is None
    assert not matching_line(ON_GPU[name].symptom, ENTRIES[name].files["workload.py"].splitlines())


@pytest.mark.parametrize(
    ("name", "device", "gpus", "ranks"),
    [
        ("oom-per-rank", "cuda", 3, None),
        ("oom-per-rank", "cpu", None, None),
        ("cma-vader", "cuda", None, None),
        ("nccl-duplicate-gpu", "cuda", 1, 2),
    ],
)
def test_device_cuda_gives_each_torch_rank_a_gpu(name, device, gpus, ranks):
    placement = Placement(ENTRIES[name].scenario, device)
    fault = placement.conditions(FAULT)
    assert (required_limits(fault).gpus, launch_of(fault).ranks) == (gpus, ranks)
    assert ("cuda" in placement.needs) == ("NCCL_CUMEM_HOST_ENABLE" in environment(fault))
    assert ("cuda" in placement.needs) == bool(gpus)


def test_a_fix_may_ask_for_a_second_gpu():
    fix = Placement(ON_GPU["cuda-invalid-ordinal"], "cuda").conditions(Case("fix", "a-gpu-a-rank"))
    assert (required_limits(fix).gpus, launch_of(fix).ranks) == (2, 2)


@pytest.mark.parametrize(
    ("target", "device", "gpus", "under_test"),
    [
        ("stack:reference", "cpu", 0, True),
        ("stack:reference", "cuda", 0, False),
        ("stack:reference", "cuda", 1, False),
        ("stack:cuda", "cpu", 0, False),
        ("stack:cuda", "cuda", 0, False),
        ("stack:cuda", "cuda", 1, True),
        ("env:/opt/torch", "cuda", 1, False),
    ],
)
def test_a_scenario_is_under_test_on_its_own_reference_only(target, device, gpus, under_test):
    def status(verdict):
        fields = {"target": target, "device": device, "gpus": gpus, "verdict": verdict}
        return Result(id="any", reason="", **fields).status

    assert status(Verdict.NOT_APPLICABLE) == (Status.FAIL if under_test else Status.SKIP)
    assert status(Verdict.NOT_REPRODUCED) == (Status.FAIL if under_test else Status.PASS)
    assert status(Verdict.UNSUPPORTED) == Status.SKIP


def test_the_docs_say_of_each_what_the_record_does():
    page = (ROOT / "docs/gpus.md").read_text()
    said = dict(re.findall(r"^\| `([a-z-]+)` \|.*\| ([^|]+) \|$", page, re.MULTILINE))
    recorded = {name: gpu_runs.mark(ENTRIES[name]) or "reproduced" for name in ON_GPU}
    assert {name: said.get(name) for name in ON_GPU} == recorded
