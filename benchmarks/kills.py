"""Kills the harness at random moments, and looks for what it left 10 s later.

Exits 1 if anything was left, or if another invocation's container did not live through it all.
Usage: python -m benchmarks.kills --help
"""

import argparse
import itertools
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.leftovers import (
    STACK,
    Witness,
    cgroups,
    holds_within,
    leftovers,
    processes,
    witness,
)
from harness.core.errors import HarnessError
from harness.core.limits import Limits
from harness.host.child_process import tethered
from harness.host.progress import to_stderr
from harness.host.timeouts import timeout_scale
from harness.runtimes import NAMES, open_runtime

ALLOWED_SECONDS = 10
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
VICTIMS = ("harness", "harness's group", "xdist worker", "pytest", "pytest's group")
# From the launch to the first container; from there, while containers come and go, to the last
# one; and in that last one, which sleeps or is frozen in a full cgroup.
PHASES = ("launch", "containers", "frozen", "containers", "asleep", "containers", "frozen")

# Without a --basetemp, pytest ends by removing earlier sessions' folders, for as long as it takes.
_PYTEST = "pytest scenarios -n 1 --max-worker-restart 0 --basetemp tmp"
_SCENARIO = """
from harness import *

scenario = Scenario(
    id="held",
    title="Its fault never ends",
    workload=Workload(nodes={nodes}, ranks={nodes}, deadline=3600),
    fault=Conditions(args={{"hold": {mark!r}}}, memory="64m", {more}),
    symptom=Crash("never printed"),
    fixes={{"none": Conditions(args={{"hold": "no"}}, memory="1g")}},
)
"""
_WORKLOAD = """
import sys, time
from harness.inside import job
if sys.argv[1:] not in ([], ["--hold=no"]):
    held = b"x" * {size}
    time.sleep(3600)
job.report(1, expected=1)
"""


class Kill(NamedTuple):
    signal: signal.Signals
    victim: str
    phase: str
    # How far into the phase, from 0 to 1.
    moment: float = 0
    nodes: int = 1

    def __str__(self) -> str:
        return f"{self.signal.name} to {self.victim}, {self.phase} at {self.moment:.2f}"


class Aftermath(NamedTuple):
    kill: Kill
    seconds: float
    left: list[str]


class Invocation(NamedTuple):
    seen: Witness
    mark: str
    process: "subprocess.Popen[bytes]"
    earlier_containers: int
    output: Path
    nodes: int

    def has_begun(self) -> bool:
        """It has a container or, if it is of several nodes, the switch of its first run."""
        own = self.seen.names()[self.earlier_containers :]
        if self.nodes == 1:
            return bool(own)
        return not {*processes("cgroup", *own)}.isdisjoint(processes("cmdline", "\0switch\0"))

    def workload(self) -> list[int]:
        """Each node's launcher and rank."""
        return processes("cmdline", f"--hold={self.mark}")

    def is_asleep(self) -> bool:
        return len(self.workload()) >= 2 * self.nodes

    def is_frozen(self) -> bool:
        folders = cgroups(self.seen.names()) if self.is_asleep() else []
        controls = (file for folder in folders for file in folder.glob("memory.oom_control"))
        return any("under_oom 1" in control.read_text() for control in controls)

    def helpers(self, word: str) -> list[int]:
        return sorted({*processes("environ", self.mark)} & {*processes("cmdline", word)})

    def workers(self) -> list[int]:
        return self.helpers("exec(eval(sys.stdin.readline()))")  # how execnet starts one

    def reach(self, condition: Callable[[], object]) -> float:
        """Returns how long that took."""
        started = time.monotonic()
        # It is not asked again: a process has no command line while it starts another program.
        held = holds_within(
            120 * timeout_scale(), lambda: condition() or self.process.poll() is not None
        )
        if not held or self.process.poll() is not None:
            raise RuntimeError(f"{condition.__name__} never held:\n{self.output.read_text()}")
        return time.monotonic() - started


@contextmanager
def invoked(
    seen: Witness, *, pytest: bool = False, frozen: bool = False, nodes: int = 1
) -> Iterator[Invocation]:
    mark = uuid.uuid4().hex
    with tempfile.TemporaryDirectory() as name, Path(name, "output").open("w") as output:
        scenario = Path(name, "scenarios/held")
        scenario.mkdir(parents=True)
        more = "oom_killer=False" if frozen else ""
        (scenario / "scenario.py").write_text(_SCENARIO.format(mark=mark, more=more, nodes=nodes))
        (scenario / "workload.py").write_text(_WORKLOAD.format(size=256 << 20 if frozen else 0))
        words = _PYTEST if pytest else "harness run held"
        settings = (f"{key}={value}" for key, value in {**seen.env, "MARK": mark}.items())
        # Whatever was started with `&` ignores SIGINT, and hands that down.
        command = ["env", "--default-signal=INT,TERM", "-C", name, *settings]
        command += [sys.executable, "-m", *words.split()]
        command += ["--target", seen.target, "--runtime", seen.runtime]
        earlier = len(seen.names())
        with tethered(command, stdout=output.fileno(), stderr=output.fileno()) as process:
            try:
                yield Invocation(seen, mark, process, earlier, Path(output.name), nodes)
            finally:
                process.kill()  # a signal to its group may have ended the tether, and not it


def plan(count: int, seed: int, *, can_freeze: bool, nodes: int = 1) -> list[Kill]:
    """Each signal meets each victim and each phase, as evenly as the count allows."""
    chance = random.Random(seed)
    pairs = chance.sample(list(itertools.product(SIGNALS, VICTIMS)), len(SIGNALS) * len(VICTIMS))
    phases = [phase for phase in PHASES if can_freeze or phase != "frozen"]
    phases = [phase for phase in phases if nodes == 1 or phase != "launch"]  # it has no nodes yet
    chosen = zip(range(count), itertools.cycle(pairs), itertools.cycle(phases))
    return [Kill(*pair, phase, chance.random(), nodes) for _, pair, phase in chosen]


def carry_out(kill: Kill, seen: Witness, lengths: dict[str, float]) -> Aftermath:
    """`lengths` are the seconds that each phase lasts."""
    under_pytest = not kill.victim.startswith("harness")
    with invoked(seen, pytest=under_pytest, frozen=kill.phase == "frozen", nodes=kill.nodes) as run:
        if kill.victim == "xdist worker":
            run.reach(run.workers)
        beginnings = {"containers": run.has_begun, "asleep": run.is_asleep}
        if beginning := {**beginnings, "frozen": run.is_frozen}.get(kill.phase):
            run.reach(beginning)
        time.sleep(kill.moment * lengths.get(kill.phase, 0.1))
        pid = run.workers()[0] if kill.victim == "xdist worker" else run.process.pid
        (os.killpg if kill.victim.endswith("group") else os.kill)(pid, kill.signal)
        killed = time.monotonic()
        allowed = ALLOWED_SECONDS * timeout_scale()
        gone = holds_within(allowed, lambda: not any(leftovers(seen, run.mark)))
        seconds = time.monotonic() - killed
        if gone:
            return Aftermath(kill, seconds, [])
        to_stderr(f"{kill}: the invocation printed:\n{run.output.read_text()}")
        return Aftermath(kill, seconds, list(leftovers(seen, run.mark)) or ["gone too late"])


def rehearse(seen: Witness, nodes: int) -> dict[str, float]:
    with invoked(seen, nodes=nodes) as run:
        lengths = {"launch": run.reach(run.has_begun), "containers": run.reach(run.is_asleep)}
    holds_within(ALLOWED_SECONDS, lambda: not any(leftovers(seen, run.mark)))
    return lengths


def kill_all(runtime: str, kills: list[Kill]) -> Iterator[Aftermath]:
    with tempfile.TemporaryDirectory() as folder, witness(runtime, Path(folder)) as seen:
        unseen = replace(seen, target=f"stack:{STACK}", env={})
        with invoked(unseen) as bystander:
            bystander.reach(bystander.is_asleep)
            lengths = rehearse(seen, kills[0].nodes)
            bystander.reach(bystander.is_asleep)  # it has lived through that, and has settled
            before = bystander.workload()
            for kill in kills:
                aftermath = carry_out(kill, seen, lengths)
                if bystander.workload() != before:
                    aftermath.left.append("harm to another invocation's container")
                yield aftermath


def can_freeze(name: str) -> bool:
    """Only on cgroup v1 does a full container sleep."""
    with closing(open_runtime(name, to_stderr)) as runtime:
        return "cgroup v1" in runtime.describe() and not runtime.obstacles(Limits(oom_killer=False))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="under each runtime")
    parser.add_argument("--nodes", type=int, default=1, help="of the runs that are killed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runtime", choices=NAMES, action="append", help="default: each")
    args = parser.parse_args()
    if args.kills < 1:
        parser.error("--kills must be 1 or more")

    print("| Runtime | Kills | Frozen | Left something | All gone after: median, longest | Took |")
    print("|---|---|---|---|---|---|", flush=True)
    failures = 0
    for runtime in args.runtime or NAMES:
        started, seconds, failed = time.monotonic(), [], 0
        kills = plan(args.kills, args.seed, can_freeze=can_freeze(runtime), nodes=args.nodes)
        for kill, taken, left in kill_all(runtime, kills):
            to_stderr(f"{runtime}: {kill}: {', '.join(left) or 'nothing'} after {taken:.1f} s")
            seconds.append(taken)
            failed += bool(left)
        frozen = sum(kill.phase == "frozen" for kill in kills)
        times = f"{statistics.median(seconds):.1f} s, {max(seconds):.1f} s"
        took = f"{time.monotonic() - started:.0f} s"
        print(f"| {runtime} | {len(kills)} | {frozen} | {failed} | {times} | {took} |", flush=True)
        failures += failed
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(f"error: {error}")
