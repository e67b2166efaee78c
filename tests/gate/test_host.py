"""A healthy job on a host that really hinders it is never red, and the reason names the host."""

import json
import os
import signal
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.leftovers import holds_within, processes
from harness.core.limits import SAFETY_CAPS
from harness.core.sizes import MIB
from harness.core.spec import NodeSpec
from harness.host import paths
from harness.host.progress import to_stderr
from harness.host.timeouts import timeout_scale
from harness.runner import execute
from harness.runtimes.containers import ContainerJob
from harness.targets.stack import Stack
from support import BARE, COMMAND, needs, run_alone, wait_until

pytestmark = pytest.mark.usefixtures("runc", "bare")

HOARD = "python3 -c 'held = b\"x\" * (400 << 20)'"
OPEN_MANY = "python3 -c 'held = [open(\"/dev/zero\") for _ in range(700)]'"


def start(command, *options, under=()):
    Path("job.toml").write_text('shm = "256m"\nmemory = "1g"\npids = 1000\n')
    words = ["gate", f"stack:{BARE}", "--runtime=runc", "--profile=job.toml", "--only=cma-vader"]
    words += ["--json=results.json", "--command", command, *options]
    return subprocess.Popen([*map(str, under), *COMMAND, *words])


def ending(gate):
    """Its exit code, and the reason for the command's verdict."""
    code = gate.wait(300)
    entries = json.loads(Path("results.json").read_text())["scenarios"]
    return code, next(entry["reason"] for entry in entries if entry["id"] == "command")


@contextmanager
def ci_job(controller, setting, value):
    """Gives the words that start a command in a cgroup of that limit, below this process's."""
    lines = (line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = next((path for _, names, path in lines if names == controller), None)
    if own is None or os.geteuid() != 0:
        pytest.skip("it takes root and cgroup v1")
    folder = Path(f"/sys/fs/cgroup/{controller}{own}", f"ci-job-{uuid.uuid4().hex}")
    folder.mkdir()
    try:
        (folder / setting).write_text(str(value))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', folder / "cgroup.procs"]
    finally:
        holds_within(30, lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


def test_the_ci_jobs_memory_is_a_clamp():
    with ci_job("memory", "memory.limit_in_bytes", 400 * MIB) as under:
        code, reason = ending(start(HOARD, under=under))
    assert (code, "less memory than the job file allows" in reason) == (3, True), reason


@pytest.mark.long
def test_memory_that_the_rest_of_the_ci_job_holds_is_not_the_images_fault(runc):
    needs(runc, memory="1g")
    hold = "import subprocess, sys; held = b'x' * (500 << 20); exit(subprocess.call(sys.argv[1:]))"
    with ci_job("memory", "memory.limit_in_bytes", 850 * MIB) as under:
        code, reason = ending(start(HOARD, under=[*under, COMMAND[0], "-c", hold]))
    assert (code, "OOM-killed below its own limit" in reason) == (3, True), reason


@pytest.mark.long
@pytest.mark.parametrize(
    ("others", "words"), [(0, "less pids than the job file allows"), (100, "below its own limit")]
)
def test_the_ci_jobs_pids_are_not_the_images_fault(others, words):
    crowd = f"""if True:
        import subprocess, sys, threading, time
        for _ in range({others}):
            threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        exit(subprocess.call(sys.argv[1:]))
    """
    with ci_job("pids", "pids.max", 220) as under:
        if others and not under[-1].with_name("pids.peak").exists():
            pytest.skip("this kernel keeps no peak of pids")
        under = [*under, COMMAND[0], "-c", crowd]
        sleep = "python3 -c 'import os, time; [os.fork() or time.sleep(9) or os._exit(0) for _ in "
        code, reason = ending(start(f"{sleep}range(200)]'", under=under))
    assert (code, words in reason) == (3, True), reason


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to mount")
def test_a_disk_that_fills_under_the_job_is_not_the_images_fault():
    mount = 'mount -t tmpfs -o size=100m small "$0" && exec "$@"'
    under = ["unshare", "--mount", "sh", "-c", mount, paths.cache() / "running"]
    save = 'python3 -c \'open("/tmp/model", "wb").write(bytes({} << 20))\''
    assert ending(start(save.format(60), under=under)) == (0, "clean under the job file's limits")
    code, reason = ending(start(save.format(160), under=under))
    assert (code, "the host's disk" in reason) == (3, True), reason


@pytest.mark.slow
def test_a_job_that_waited_for_a_suspended_harness_is_not_late():
    mark = uuid.uuid4().hex
    chatter = (
        "import time; [print(999 * 'x', flush=True) or time.sleep(0.002) for _ in range(2000)]"
    )
    gate = start(f'python3 -c "{chatter}" {mark}', "--command-timeout=10")
    (job,) = wait_until(lambda: processes("cmdline", f"range(2000)]\0{mark}"))
    # More than the pipes between them hold, so the harness has begun to read.
    wait_until(lambda: int(Path(f"/proc/{job}/io").read_text().split()[3]) > 600_000)
    gate.send_signal(signal.SIGSTOP)
    try:
        time.sleep(10 * timeout_scale())  # the fault itself: any longer gives the same
    finally:
        gate.send_signal(signal.SIGCONT)
    code, reason = ending(gate)
    assert (code, "suspended" in reason) == (3, True), reason


@pytest.mark.long
def test_a_stall_before_a_run_begins_takes_none_of_its_time(runc, monkeypatch):
    send = ContainerJob._send
    monkeypatch.setattr(ContainerJob, "_send", lambda *words: (time.sleep(6), send(*words)))
    monkeypatch.setattr(execute, "GRACE_SECONDS", 0.2)
    command = ("python3", "-Sc", "import time; time.sleep(2)")
    spec = NodeSpec(target="", runtime="", limits=SAFETY_CAPS, command=command, deadline=7)
    record = run_alone(runc, runc.prepare(Stack(BARE, to_stderr).filesystem()), spec)
    assert (record.exit_code, record.timed_out) == (0, False)


def test_the_callers_soft_ulimits_have_no_effect():
    under = ["prlimit", "--nofile=300:1000", f"--stack={MIB}:"]
    command = f'{OPEN_MANY} && test "$(ulimit -s)" = 8192'
    assert ending(start(command, under=under)) == (0, "clean under the job file's limits")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ulimit", "command", "code"),
    [
        ("nofile=300", OPEN_MANY, 3),
        ("fsize=9000000", 'python3 -c \'open("/tmp/model", "wb").truncate(10 ** 8)\'', 3),
        ("cpu=86400", "python3 -c 'import nonesuch'", 1),
    ],
)
def test_the_callers_hard_ulimit_is_named_if_it_may_be_the_cause(ulimit, command, code):
    found, reason = ending(start(command, under=["prlimit", f"--{ulimit}"]))
    assert (found, f"inherited the ulimit {ulimit}" in reason) == (code, code == 3), reason
