"""The signatures of the scenarios about shm, memory, process limits and the sandbox."""

import pytest

from harness.scenario import catalogue
from harness.scenario.symptom import evidence_of, has_text, matching_line
from support import CONTAINER_SOURCES, ROOT

EAGAIN, EPERM = "Resource temporarily unavailable", "Operation not permitted"
BLAS = "OpenBLAS blas_thread_init: pthread_create"
ZIP = "RuntimeError: [enforce fail at inline_container.cc:471] ."
SHM_OPEN = "RuntimeError: unable to open shared memory object </torch_9_41_0> in read-write mode"

# Each line, and every one of these scenarios that may claim it.
LINES = {
    "It appears as if there is not enough space for /dev/shm/vader_segment.n1.0.3": {"shm-mpi"},
    "It appears as if there is not enough space for /dev/shm/sm_segment.n1.0.3": {"shm-mpi"},
    "It appears as if there is not enough space for /tmp/ompi.n1.0/pool": set(),
    "UCX  ERROR Not enough memory to write total of 4292720 bytes. Please check that /dev/shm": {
        "shm-ucx"
    },
    "UCX  ERROR Failed to allocate memory pool (name=mm_recv_desc) chunk: Out of memory": {
        "shm-ucx"
    },
    "UCX  ERROR uct_iface_open(posix/memory) failed: Out of memory": {"shm-ucx"},
    "[n1:11] [ 5] /usr/lib/libuct.so.0(uct_mm_iface_t_new+0xb6)[0x7f0]": {"shm-ucx"},
    "UCX  ERROR Failed to allocate memory pool (name=rc_recv_desc) chunk: Out of memory": set(),
    "Fatal Python error: Bus error": {"shm-leak"},
    "Fatal Python error: Segmentation fault": set(),
    "RuntimeError: received 0 items of ancdata": {"nofile-ancdata"},
    "RuntimeError: Too many open files. Communication with the workers is no longer possible.": {
        "nofile-ancdata"
    },
    f"{SHM_OPEN}: Too many open files (24)": {"nofile-ancdata"},
    f"{SHM_OPEN}: No such file or directory (2)": set(),
    "OSError: [Errno 24] Too many open files: 'shard-7.tar'": set(),
    f"libgomp: Thread creation failed: {EAGAIN}": {"pids-threads"},
    f"{BLAS}: {EAGAIN}": {"pids-threads"},
    f"{BLAS} failed for thread 22 of 48: {EAGAIN}": {"pids-threads"},
    f"OMP: System error #11: {EAGAIN}": {"pids-threads"},
    f"BlockingIOError: [Errno 11] {EAGAIN}": {"pids-fork"},
    f"BlockingIOError: [Errno 11] {EAGAIN}: 'checkpoint.pth.tar'": set(),
    "RuntimeError: can't start new thread": {"pids-threads", "seccomp-clone3"},
    f"{BLAS} failed for thread 1 of 16: {EPERM}": {"seccomp-clone3"},
    f"libgomp: Thread creation failed: {EPERM}": {"seccomp-clone3"},
    f"[rank0]: RuntimeError: {EPERM}": {"seccomp-clone3"},
    f"cma_ep.c:84 process_vm_readv(pid=3) returned -1: {EPERM}": set(),
    "DataLoader worker (pid 19597) is killed by signal: Killed.": {"oom-dataloader-worker"},
    "DataLoader worker (pid 19597) is killed by signal: Terminated.": set(),
    "DataLoader worker (pid 19597) is killed by signal: Bus error.": set(),
    "KeyError: 'getpwuid(): uid not found: 1002700000'": {"uid-no-passwd"},
    "OSError: No username set in the environment": {"uid-no-passwd"},
    "[Errno 2] No usable temporary directory found in ['/tmp', '/var/tmp']": {"readonly-root"},
    "INFO:torch.distributed.nn.jit.instantiator:Created a temporary directory at /tmp/a": set(),
    f"{ZIP} PytorchStreamWriter failed writing file data/228: file write failed": {
        "checkpoint-disk-full"
    },
    f"{ZIP} unexpected pos 190007680 vs 190007572": {"checkpoint-disk-full"},
    "RuntimeError: write(): fd 3 failed with No space left on device": {"checkpoint-disk-full"},
    f"{ZIP} PytorchStreamWriter failed opening archive.": set(),
    "RuntimeError: PytorchStreamReader failed reading zip archive": set(),
}
WORDLESS = {"shm-counts-as-memory", "oom-copy-on-read"}
SYMPTOMS = {
    name: catalogue.load(ROOT / "scenarios" / name / "scenario.py")[0].scenario.symptom
    for name in sorted(WORDLESS.union(*LINES.values()))
}


@pytest.mark.parametrize("line", LINES)
def test_a_line_is_claimed_by_its_own_mechanism_alone(line):
    claims = {name for name, symptom in SYMPTOMS.items() if matching_line(symptom, [line])}
    assert claims == LINES[line]


@pytest.mark.parametrize("name", sorted(WORDLESS))
def test_a_kill_that_leaves_no_words_rests_on_the_cgroups_count(name):
    assert (has_text(SYMPTOMS[name]), evidence_of(SYMPTOMS[name])) == (False, "oom-kill")


def test_nothing_of_ours_in_the_container_holds_a_symptoms_words():
    lines = [line for path in CONTAINER_SOURCES for line in path.read_text().splitlines()]
    assert [name for name, symptom in SYMPTOMS.items() if matching_line(symptom, lines)] == []
