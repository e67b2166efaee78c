"""Nothing is left behind, however the harness ends."""

import os
import signal
import subprocess
import sys
import textwrap
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks import kills
from benchmarks.kills import Kill
from benchmarks.leftovers import cgroups, processes, witness
from harness.core.limits import Limits
from harness.host.timeouts import timeout_scale
from harness.runtimes import owner, reaper
from harness.runtimes.docker.removal import OWNER_LABEL
from harness.runtimes.filesystem import host_system
from harness.runtimes.runc import oci
from support import BARE, COMMAND, cli, declare, needs, wait_until

SLEEP = "import time; time.sleep(600)"


def processes_with(word):
    return processes("cmdline", word)


class Harness:
    """A `ddp-harness run` whose workload is under way and will not end."""

    def __init__(self, runtime, request, script=SLEEP, deadline=120):
        self.mark = uuid.uuid4().hex
        self.engine = request.getfixturevalue("engine") if runtime.name == "docker" else None
        control = f"Conditions(args={{'mark': '{self.mark}'}})"
        declare(script=script, control=control, workload=f"Workload(ranks=1, deadline={deadline})")
        self.process = subprocess.Popen(
            [*COMMAND, "run", "mine", "--runtime", runtime.name, "--target", f"stack:{BARE}"],
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            env={**os.environ, "DDP_HARNESS_JOBS": "1"},  # or all its cases would be under way
        )
        request.addfinalizer(self.process.wait)
        request.addfinalizer(self.process.kill)
        wait_until(lambda: len(processes_with(self.mark)) == 2, 300)  # the launcher and its rank
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        children = {int(pid) for file in threads for pid in file.read_text().split()}
        (self.reaper,) = children & set(processes_with("reaper"))
        self.folder = Path(Path(f"/proc/{self.reaper}/cmdline").read_text().split("\0")[3])
        self.cgroups = cgroups([self.folder.name, *(found["Id"] for found in self.containers())])

    def containers(self):
        label = {"label": f"{OWNER_LABEL}={self.folder.name}"}
        return self.engine.containers(all=True, filters=label) if self.engine else []

    def leftovers(self):
        return [
            *processes_with(self.mark),
            *processes_with(self.folder.name),
            *filter(Path.exists, [self.folder, *self.cgroups]),
            *self.containers(),
        ]

    def assert_nothing_is_left(self):
        self.process.wait(60)
        with suppress(AssertionError):
            wait_until(lambda: not self.leftovers())
        assert self.leftovers() == []


@pytest.mark.long
def test_a_few_of_the_benchmarks_kills_leave_nothing_and_spare_a_bystander(runtime):
    held = "frozen" if kills.can_freeze(runtime.name) else "asleep"
    few = [
        Kill(signal.SIGINT, "harness's group", "containers", 0.3),
        Kill(signal.SIGKILL, "harness's group", held),
        Kill(signal.SIGTERM, "xdist worker", "containers", 0.6),
    ]
    aftermaths = kills.kill_all(runtime.name, few)
    assert [(kill, left) for kill, _, left in aftermaths] == [(kill, []) for kill in few]


@pytest.mark.slow
def test_kills_of_a_run_of_two_nodes_leave_nothing(runtime):
    few = [
        Kill(signal.SIGKILL, "harness", "containers", 0.15, nodes=2),
        Kill(signal.SIGKILL, "harness's group", "asleep", nodes=2),
    ]
    aftermaths = kills.kill_all(runtime.name, few)
    assert [(kill, left) for kill, _, left in aftermaths] == [(kill, []) for kill in few]


def test_the_benchmark_finds_each_kind_of_leftover(runtime, tmp_path, monkeypatch):
    needs(runtime, memory="64m")
    monkeypatch.setattr(kills, "ALLOWED_SECONDS", 0)
    with witness(runtime.name, tmp_path) as seen:
        left = kills.carry_out(Kill(signal.SIGCONT, "harness", "asleep"), seen, {}).left
    kinds = {
        "process",
        "cgroup",
        "mount",
        *(["container", "namespace"] if runtime.name == "docker" else []),
    }
    assert {thing.split()[0] for thing in left} == kinds


def test_an_orphaned_xdist_worker_stops_before_execnet_would_stop_it(runc, tmp_path):
    needs(runc, memory="64m")
    with witness("runc", tmp_path) as seen, kills.invoked(seen, pytest=True) as run:
        run.reach(run.is_asleep)
        run.process.kill()
        wait_until(lambda: not run.workload(), 4.5 * timeout_scale())


def test_fifty_kills_try_each_signal_on_each_victim_and_on_a_frozen_container():
    planned = kills.plan(50, seed=0, can_freeze=True)
    assert len({kill[:2] for kill in planned}) == len(kills.SIGNALS) * len(kills.VICTIMS)
    assert {kill.signal for kill in planned if kill.phase == "frozen"} == set(kills.SIGNALS)


def with_hook(monkeypatch, script):
    """runc runs it once it has made the cgroups, and before it writes the state file."""
    configuration = oci.configuration
    hooks = {"createRuntime": [{"path": "/bin/sh", "args": ["sh", "-c", script]}]}
    monkeypatch.setattr(oci, "configuration", lambda *a: {**configuration(*a), "hooks": hooks})


@pytest.mark.parametrize("then", ["kill -9 $PPID", "sleep 1"], ids=["runc-dies", "runc-goes-on"])
def test_a_container_that_runc_has_half_made_goes_too(runc, monkeypatch, tmp_path, then):
    needs(runc, memory="64m")
    folder = tmp_path / uuid.uuid4().hex
    folder.mkdir()
    monkeypatch.setattr(owner, "own_folder", lambda: folder)
    with_hook(monkeypatch, f"/bin/touch {tmp_path}/made; {then}")
    with runc.start(host_system(), Limits(memory=64 << 20, pids=16), ["sleep", "60"], 60):
        wait_until(Path("made").exists)
        assert cgroups([folder.name])
        assert reaper.sweep(folder) == 1
        assert cgroups([folder.name]) + processes_with(folder.name) == []


def test_a_helper_program_and_its_workers_die_with_the_harness():
    mark = uuid.uuid4().hex
    helper = ["env", f"MARK={mark}", "sh", "-c", "sleep 600 & sleep 600 & wait"]
    script = "from harness.host.child_process import tethered\n"
    script += f"with tethered({helper}) as one: one.wait()"
    with subprocess.Popen([sys.executable, "-c", script]) as harness:
        wait_until(lambda: len(processes("environ", mark)) == 3)
        harness.kill()
    wait_until(lambda: not processes("environ", mark), 10)


def test_threads_share_one_folder_and_one_reaper_which_go_at_exit(tmp_path):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        from harness.runtimes import owner
        claims = list(ThreadPoolExecutor(16).map(lambda n: owner.claim("runc", n), range(64)))
        print(len({claim.name for claim in claims}), len(owner.all_owners()))
        for claim in claims:
            claim.release()
    """
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], env=env)
    assert printed == b"64 1\n"
    assert list(tmp_path.glob("ddp-harness/running/[!.]*")) == []
    assert processes_with(f"{tmp_path}/ddp-harness") == []


@pytest.mark.long
def test_a_container_keeps_its_deadline_while_the_harness_is_suspended(runtime, request):
    chatter = "import time\nwhile True: print('x' * 99999); time.sleep(0.01)"
    harness = Harness(runtime, request, chatter, deadline=5)
    harness.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: not processes_with(harness.mark))
    harness.process.send_signal(signal.SIGCONT)
    harness.assert_nothing_is_left()
    assert harness.process.returncode != 0


def test_a_container_that_is_killed_from_outside_is_not_the_targets_fault(docker, engine, request):
    harness = Harness(docker, request)
    (container,) = harness.containers()
    engine.kill(container["Id"])
    harness.assert_nothing_is_left()
    assert harness.process.returncode == 3


def test_clean_spares_a_live_run_and_removes_what_even_the_reaper_left(runtime, request):
    harness = Harness(runtime, request)
    assert cli("clean").returncode == 0
    assert len(processes_with(harness.mark)) == 2
    refusal = cli("clean", "--records")
    assert (refusal.returncode, Path(".ddp-harness").exists()) == (3, True)

    os.kill(harness.reaper, signal.SIGKILL)
    harness.process.kill()
    wait_until(lambda: not processes_with(harness.mark))  # its standard input closed
    harness.process.wait()
    assert cli("clean").returncode == 0
    harness.assert_nothing_is_left()
