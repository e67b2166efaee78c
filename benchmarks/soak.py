"""Runs each CPU scenario's fault again and again while every core is kept busy.

The scenarios run side by side, as they do in `ddp-harness run`.
Exits 1 unless each showed its symptom every time. Usage: python benchmarks/soak.py --help
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harness import targets
from harness.core.errors import HarnessError, Unsupported
from harness.diagnosis.outcome import assess, reproducing_outcome
from harness.host import paths
from harness.host.progress import to_stderr
from harness.runner.runner import Runner
from harness.runner.runners import Runners
from harness.runner.store import Store
from harness.scenario import catalogue
from harness.scenario.cases import CONTROL, FAULT, conditions_of, gpus_of
from harness.scenario.conditions import is_relative
from harness.scenario.symptom import Noise

# It ends by itself if the benchmark is killed.
_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"


@contextmanager
def busy_cores(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def soak(runner: Runner, entry: catalogue.LoadedScenario, times: int) -> tuple[int, float]:
    """How often the symptom showed, and the longest run. Each miss is printed with its log."""
    scenario = entry.scenario
    fault = conditions_of(scenario, FAULT)
    control = None
    if is_relative(fault) or isinstance(scenario.symptom, Noise):
        control = runner.run(entry, conditions_of(scenario, CONTROL), None, 0)
    shown, longest = 0, 0.0
    for index in range(times):
        record = runner.run(entry, fault, control.peak_memory if control else None, index)
        run = runner.summarise(FAULT, record, assess(record, scenario.symptom, control))
        longest = max(longest, run.seconds)
        if run.outcome == reproducing_outcome(scenario.symptom):
            shown += 1
        else:
            to_stderr(f"{scenario.id} was {run.outcome.value}: {run.detail} ({run.log})")
    return shown, longest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: every CPU scenario")
    parser.add_argument("--times", type=int, default=5)
    parser.add_argument("--busy", type=int, default=os.cpu_count(), help="default: one a core")
    parser.add_argument("--target", default=targets.DEFAULT)
    parser.add_argument("--runtime", default="auto")
    args = parser.parse_args()

    chosen = catalogue.select(catalogue.discover(), args.ids)
    entries = [entry for entry in chosen if not gpus_of(entry.scenario)]
    store = Store(paths.new_invocation_folder(Path.cwd()))
    started, counts = time.monotonic(), []
    with closing(Runners(args.target, args.runtime, entries, store, to_stderr)) as runners:
        runner = runners.first()
        runner.prepare()
        print("| Scenario | Symptom | Longest run | Load |\n|---|---|---|---|", flush=True)
        with (
            busy_cores(args.busy),
            ThreadPoolExecutor(runner.room.jobs) as pool,
            ExitStack() as end,
        ):
            end.callback(runners.cancel.set)
            soaks = [pool.submit(soak, runner, entry, args.times) for entry in entries]
            for entry, soaked in zip(entries, soaks, strict=True):
                try:
                    shown, longest = soaked.result()
                except Unsupported as error:
                    print(f"| `{entry.scenario.id}` | not run: {error.cause} | | |", flush=True)
                    continue
                counts.append(shown)
                figures = f"{shown} of {args.times} | {longest:.0f} s | {os.getloadavg()[0]:.1f}"
                print(f"| `{entry.scenario.id}` | {figures} |", flush=True)
    minutes = (time.monotonic() - started) / 60
    print(f"\n{sum(counts)} of {len(counts) * args.times} faults showed, in {minutes:.0f} min.")
    return 0 if set(counts) == {args.times} else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(f"error: {error}")
