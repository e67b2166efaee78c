"""Which limits hold in each set-up of the guest, and what is said of the rest. See .ci/guest."""

import os
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import pytest

from harness.core.limits import Limits
from harness.core.sizes import GIB, MIB
from harness.core.spec import NodeSpec
from harness.host.progress import to_stderr
from harness.reproduce.reproducer import Reproducer
from harness.runner.store import Store
from harness.runtimes import open_runtime
from harness.scenario import catalogue
from harness.targets.stack import Stack
from support import BARE, NODES_FIELDS, declare, needs, run_alone

SETUP = os.environ["DDP_HARNESS_TESTS_SETUP"]
RUNTIME = "docker" if SETUP == "docker" else "runc"
pytestmark = pytest.mark.docker if RUNTIME == "docker" else pytest.mark.container
EVERY_LIMIT = Limits(
    shm=GIB,
    tmp=GIB,
    tmp_noexec=True,
    memory=GIB,
    swap=0,
    oom_killer=False,
    pids=64,
    cpus=1,
    ulimits={"nofile": (256, 256)},
    cap_add=("SYS_PTRACE",),
    cap_drop=("CHOWN",),
    deny_syscalls=("ptrace",),
    fixed_filter=True,
    seccomp=False,
    hide_yama=True,
    user=(7, 8),
    groups=(9,),
    read_only=True,
    gpus=1,
)
# What cannot be imposed, with words of the way out. The runtimes' contract shows the rest to hold.
AS_ROOT = {"gpus": "docs/how-to/gpus.md"}
AS_USER = {**AS_ROOT, **dict.fromkeys(("oom_killer", "user", "groups"), "Run as root")}
WAYS_OUT = {
    "root": AS_ROOT,
    "docker": {"gpus": "NVIDIA Container Toolkit"},
    "session": AS_USER,
    "no-session": {
        **AS_USER,
        **dict.fromkeys(("memory", "swap", "pids", "cpus"), "Log in to a systemd user session"),
    },
}[SETUP]


def test_the_guest_is_the_host_that_it_stands_for():
    assert Path("/sys/fs/cgroup/cgroup.controllers").exists()
    assert Path("/proc/sys/kernel/yama/ptrace_scope").read_text() == "1\n"
    assert (os.geteuid() == 0) == (SETUP in ("root", "docker"))
    assert ("/session-" in Path("/proc/self/cgroup").read_text()) == (SETUP == "session")


def test_exactly_these_limits_are_unsupported_and_each_has_its_way_out():
    assert len(EVERY_LIMIT.named()) == len(fields(Limits))
    with closing(open_runtime(RUNTIME, to_stderr)) as runtime:
        said = {limit: way_out for limit, _, way_out in reversed(runtime.obstacles(EVERY_LIMIT))}
    assert said.keys() == WAYS_OUT.keys()
    assert [limit for limit, words in WAYS_OUT.items() if words not in said[limit]] == []


READ_TOO_MUCH = """
    from harness.inside import job
    with open("data", "wb") as file:
        file.truncate(128 << 20)
    with open("data", "rb") as file:
        job.report(len(file.read()), expected=128 << 20)
"""


def judge(entry):
    with closing(
        Reproducer(f"stack:{BARE}", RUNTIME, [entry], Store(Path("records")), print)
    ) as one:
        return one.judge(entry)


def test_errno_14_is_reproduced_or_unsupported():
    """errno14-read's fault and symptom, on a workload without torch."""
    folder = declare(
        script=READ_TOO_MUCH,
        workload="Workload(ranks=1)",
        fault="Conditions(memory=ControlPeak(minus='64m'), oom_killer=False)",
        symptom="Crash(r'OSError: .Errno 14. Bad address', evidence='memory-full')",
        fixes="{'more-memory': Conditions(memory='512m')}",
    )
    result = judge(*catalogue.load(folder / "scenario.py"))
    if "oom_killer" in WAYS_OUT:
        assert result.verdict == "unsupported"
        assert WAYS_OUT.get("memory", WAYS_OUT["oom_killer"]) in result.reason
    else:
        assert result.verdict == "reproduced", result.reason


def test_a_job_that_is_stuck_in_a_full_cgroup_is_ended_before_it_floods_the_kernels_log():
    with closing(open_runtime(RUNTIME, to_stderr)) as runtime:
        needs(runtime, memory="32m", oom_killer=False)
        spec = NodeSpec(
            target="",
            runtime="",
            limits=Limits(memory=32 * MIB, swap=0, oom_killer=False),
            command=("python3", "-Sc", "b'x' * (64 << 20)"),
            deadline=60,
        )
        record = run_alone(runtime, runtime.prepare(Stack(BARE, to_stderr).filesystem()), spec)
    assert (record.timed_out, record.oom_kills) == (True, 0)
    assert record.seconds < 30


def test_nodes_are_wired_firewalled_and_struck():
    result = judge(*catalogue.load(declare(**NODES_FIELDS) / "scenario.py"))
    assert (result.verdict, result.not_run) == ("reproduced", ()), result.reason


def test_cma_ptrace_is_reproduced_with_yama_in_force():
    result = judge(*catalogue.select(catalogue.built_in(), ["cma-ptrace"]))
    assert (result.verdict, result.not_run) == ("reproduced", ()), result.reason
