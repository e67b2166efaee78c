"""What the measures share: a scratch folder, the reference image, and the harness's command."""

import json
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed.generated import trivial_scenarios
from benchmarks.speed.lines import lines_of
from benchmarks.speed.memory import MemoryWatch
from benchmarks.speed.script import LABEL, run_script
from benchmarks.speed.timing import Failure, timed
from harness.inside import procfs
from harness.scenario import catalogue

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(sys.executable).parent
FOUNDING = (
    *("cma-ptrace", "cma-ucx", "cma-vader", "errno14-read", "fork-mpi", "oom-per-rank"),
    *("oom-validation", "shm-dataloader", "shm-enospc"),
)
_WARM_UP = "import torch.distributed.run, mpi4py"


class Invocation(NamedTuple):
    seconds: float
    peak_memory: int
    written: int
    scenarios: list[dict[str, Any]]

    @property
    def runtime(self) -> str:
        return " and ".join(sorted({scenario["runtime"] for scenario in self.scenarios}))


def _written() -> int:
    """By this process and those that it has waited for, to any file system, cached or not."""
    return int(procfs.table("/proc/self/io")["wchar"])


@dataclass
class Workbench:
    folder: Path
    reframe: Path
    # Empty for all of them.
    only: Sequence[str] = ()
    # None leaves it to each measure.
    rounds: int | None = None
    demo_target: str = "demo"
    _tags: list[str] = field(default_factory=list)

    def close(self) -> None:
        for tag in self._tags:
            listing = ["docker", "ps", "-aq", "--filter", f"label={LABEL}={tag}"]
            if left := timed(listing, self.folder).output.split():
                timed(["docker", "rm", "-f", *left], self.folder)
            timed(["docker", "rmi", tag], self.folder)

    def new_folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))

    @cached_property
    def stack(self) -> str:
        """The reference stack, built, and run once."""
        timed([PROGRAMS / "ddp-harness", "stack", "build"], self.folder)
        self.run(trivial_scenarios(self.new_folder("warm-up"), 1, needs=["torch"]))
        return "stack:reference"

    @cached_property
    def image(self) -> str:
        """The same as an image, with torch in the page cache."""
        tag = f"ddp-harness-bench:{self.folder.name}"
        timed([PROGRAMS / "ddp-harness", "stack", "image", "reference", "--tag", tag], self.folder)
        self._tags.append(tag)
        options = f"--rm --label {LABEL}={tag} --network none --memory 2g --pids-limit 256".split()
        command = ["timeout", "-s", "KILL", "300", "python3", "-c", _WARM_UP]
        timed(["docker", "run", *options, tag, *command], self.folder)
        return tag

    def invoke(self, arguments: Sequence[str | Path]) -> Invocation:
        folder = self.new_folder(str(arguments[0]))
        command = [PROGRAMS / "ddp-harness", *arguments, "--json", "results.json"]
        before = _written()
        with closing(MemoryWatch()) as watch:
            seconds = timed(command, folder, started=watch.start).seconds
        results = json.loads((folder / "results.json").read_text())
        return Invocation(seconds, watch.peak, _written() - before, results["scenarios"])

    def run(self, arguments: Sequence[str | Path]) -> Invocation:
        """`ddp-harness run`, which can exit 0 with a scenario skipped. That would be no figure."""
        done = self.invoke(["run", *arguments])
        for scenario in done.scenarios:
            if scenario["verdict"] != "reproduced":
                raise Failure("{id} is {verdict}: {reason}".format(**scenario))
        return done

    def run_same_cases(
        self, entries: Sequence[catalogue.LoadedScenario], *options: str | Path
    ) -> Invocation:
        """Fails unless the harness ran the very cases that the baselines do."""
        done = self.run([*(entry.scenario.id for entry in entries), *options])
        ran = {(one["id"], run["case"]) for one in done.scenarios for run in one["runs"]}
        wanted = {(line.entry.scenario.id, str(line.case)) for line in lines_of(entries)}
        if ran != wanted:
            raise Failure(f"the harness and the script differ in {sorted(ran ^ wanted)}")
        return done

    @cached_property
    def founding(self) -> list[catalogue.LoadedScenario]:
        return catalogue.select(catalogue.built_in(), self.only or FOUNDING)

    @cached_property
    def founding_by_harness(self) -> Invocation:
        return self.run_same_cases(self.founding, "--target", self.stack)

    @cached_property
    def founding_by_script(self) -> float:
        return run_script(lines_of(self.founding), self.image, self.new_folder("script"))
