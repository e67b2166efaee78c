"""Nothing is left behind, however the harness ends."""

import os
import signal
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from harness.runtimes import owner
from harness.runtimes.docker import OWNER_LABEL
from support import COMMAND, cli, declare, needs, wait_until

pytestmark = pytest.mark.usefixtures("reference")

SLEEP = "import time; time.sleep(600)"
FREEZE = "held = b'x' * (256 << 20)"
FROZEN = {"memory": "64m", "oom_killer": False}


def processes_with(word):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if word.encode() in path.read_bytes():
                found.append(int(path.parent.name))
    return found


class Harness:
    """A `ddp-harness run` whose workload is under way and will not end."""

    def __init__(self, runtime, request, script=SLEEP, limits=None, deadline=120):
        self.mark = uuid.uuid4().hex
        self.engine = request.getfixturevalue("engine") if runtime.name == "docker" else None
        control = f"Conditions(args={{'mark': '{self.mark}'}}, **{limits or {}})"
        declare(script=script, control=control, workload=f"Workload(ranks=1, deadline={deadline})")
        self.process = subprocess.Popen(
            [*COMMAND, "run", "mine", "--runtime", runtime.name],
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        request.addfinalizer(self.process.wait)
        request.addfinalizer(self.process.kill)
        wait_until(lambda: len(processes_with(self.mark)) == 2, 300)  # the launcher and its rank
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()
        (self.warden,) = set(map(int, children.split())) & set(processes_with("warden"))
        self.folder = Path(Path(f"/proc/{self.warden}/cmdline").read_text().split("\0")[3])
        memberships = Path(f"/proc/{processes_with(self.mark)[0]}/cgroup").read_text()
        self.cgroups = [
            Path("/sys/fs/cgroup", controllers.removeprefix("name="), path.lstrip("/"))
            for line in set(memberships.split())
            - set(Path("/proc/self/cgroup").read_text().split())
            for _, controllers, path in [line.split(":", 2)]
        ]

    def leftovers(self):
        label = {"label": f"{OWNER_LABEL}={self.folder.name}"}
        return [
            *processes_with(self.mark),
            *processes_with(self.folder.name),
            *filter(Path.exists, [self.folder, *self.cgroups]),
            *(self.engine.containers(all=True, filters=label) if self.engine else ()),
        ]

    def assert_nothing_is_left(self):
        self.process.wait(60)
        with suppress(AssertionError):
            wait_until(lambda: not self.leftovers())
        assert self.leftovers() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_to_the_process_group_leaves_nothing(runtime, request, number):
    harness = Harness(runtime, request)
    assert harness.folder.parent == owner.owners_folder()
    os.killpg(harness.process.pid, number)
    harness.assert_nothing_is_left()
    assert harness.process.returncode != 0


def test_a_container_asleep_in_a_full_cgroup_goes_too(runtime, request):
    needs(runtime, **FROZEN)
    harness = Harness(runtime, request, FREEZE, FROZEN)
    (control,) = (path for folder in harness.cgroups for path in folder.glob("memory.oom_control"))
    wait_until(lambda: "under_oom 1" in control.read_text())
    harness.process.kill()
    harness.assert_nothing_is_left()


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
    (container,) = engine.containers(filters={"label": f"{OWNER_LABEL}={harness.folder.name}"})
    engine.kill(container["Id"])
    harness.assert_nothing_is_left()
    assert harness.process.returncode == 3


def test_clean_spares_a_live_run_and_removes_what_even_the_warden_left(runtime, request):
    harness = Harness(runtime, request)
    assert cli("clean").returncode == 0
    assert len(processes_with(harness.mark)) == 2
    refusal = cli("clean", "--records")
    assert (refusal.returncode, Path(".ddp-harness").exists()) == (3, True)

    os.kill(harness.warden, signal.SIGKILL)
    harness.process.kill()
    wait_until(lambda: not processes_with(harness.mark))  # its standard input closed
    harness.process.wait()
    assert cli("clean").returncode == 0
    harness.assert_nothing_is_left()
