"""What a container may do, seen from inside: never more than under a plain `docker run`."""

import json
import platform

import pytest

from harness.core.limits import Limits
from harness.core.sizes import GIB
from harness.core.spec import NodeSpec
from harness.host.progress import to_stderr
from harness.targets.stack import Stack
from support import BARE, run_alone

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the calls go by number")

# Each call gets -1 for every argument, with which it can only fail. All but EPERM means "let in".
LOOK_AROUND = """
import ctypes, errno, glob, json, os
from os.path import isdir
CALLS = dict(
    add_key=248, bpf=321, get_mempolicy=239, io_uring_setup=425, kcmp=312, keyctl=250, mount=165,
    open_tree=428, perf_event_open=298, pidfd_getfd=438, quotactl=179, setns=308,
    unshare=272, userfaultfd=323, ustat=136, fstatfs=138,
)
syscall, nonsense = ctypes.CDLL(None, use_errno=True).syscall, [ctypes.c_long(-1)] * 6
def let_in(number):
    return syscall(ctypes.c_long(number), *nonsense) != -1 or ctypes.get_errno() != errno.EPERM
def shows(path):
    return bool(os.listdir(path)) if isdir(path) else os.path.isfile(path)
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
kernels = glob.glob("/proc/[a-z]*") + ["/sys", "/sys/firmware", "/sys/devices/virtual/powercap"]
kernels += glob.glob("/sys/devices/system/cpu/*/thermal_throttle")
kernels = [path for path in kernels if os.path.exists(path) and not os.path.islink(path)]
mounts = [line.split() for line in open("/proc/mounts")]
print(json.dumps({
    "capabilities": [
        "%s %d" % (kind, bit) for kind in status if kind.startswith("Cap")
        for bit in range(64) if int(status[kind], 16) >> bit & 1
    ],
    "calls": [name for name, number in CALLS.items() if let_in(number)],
    "shown": [path for path in kernels if shows(path)],
    "writable": [path for path in kernels if shows(path) and not os.statvfs(path).f_flag & 1]
        + [row[1] for row in mounts if row[2][:6] == "cgroup" and row[3][:2] == "rw"],
    "devices": os.listdir("/dev"),
    "privileges": ["new"] if status["NoNewPrivs"].strip() == "0" else [],
}))
"""
COMMAND = ("python3", "-Sc", LOOK_AROUND)
# Docker's defaults, from its source. The engine beside the tests may be older, and give more.
DOCKER_CAPABILITIES = (0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31)
DOCKER_DEVICES = {"core", "fd", "full", "mqueue", "null", "ptmx", "pts", "random", "shm"} | {
    *("stderr", "stdin", "stdout", "tty", "urandom", "zero")
}
DOCKER_MASKS = {"/proc/acpi", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/scsi"} | {
    *("/proc/timer_list", "/sys/devices/virtual/powercap", "/sys/firmware")
}
DOCKER_READ_ONLY = {
    "/proc/bus",
    "/proc/fs",
    "/proc/irq",
    "/proc/sys",
    "/proc/sysrq-trigger",
    "/sys",
}


@pytest.fixture(scope="module")
def tree():
    return Stack(BARE, to_stderr).filesystem()


def seen_under(runtime, tree):
    caps = Limits(memory=GIB, pids=64)
    limits = Limits() if runtime.obstacles(caps) else caps
    spec = NodeSpec(target="", runtime="", limits=limits, command=COMMAND, deadline=60)
    record = run_alone(runtime, runtime.prepare(tree), spec)
    assert record.exit_code == 0, record.log
    return {kind: set(found) for kind, found in json.loads(record.log).items()}


def test_a_container_gets_no_more_than_the_documented_defaults(runtime, tree):
    seen = seen_under(runtime, tree)
    held = ("CapBnd", "CapEff", "CapPrm")
    assert seen["capabilities"] < {f"{kind} {bit}" for kind in held for bit in DOCKER_CAPABILITIES}
    assert seen["calls"] == {"fstatfs"}
    assert "/proc/meminfo" in seen["shown"]
    assert not seen["shown"] & DOCKER_MASKS
    assert not seen["writable"] & DOCKER_READ_ONLY
    assert not [path for path in seen["writable"] if path.startswith("/sys/")]
    assert seen["devices"] <= DOCKER_DEVICES
    assert not seen["privileges"]


def test_the_embedded_runtime_gives_no_more_than_a_plain_docker_run(runc, docker, engine, tree):
    caps = engine.create_host_config(mem_limit=GIB, pids_limit=64, network_mode="none")
    plain = engine.create_container(docker.prepare(tree).id, list(COMMAND), host_config=caps)
    try:
        engine.start(plain)
        engine.wait(plain, timeout=60)
        theirs = json.loads(engine.logs(plain))
    finally:
        engine.remove_container(plain, force=True)
    ours = seen_under(runc, tree)
    assert {kind: ours[kind] - set(theirs[kind]) for kind in ours} == {kind: set() for kind in ours}
