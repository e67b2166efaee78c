"""Runs one row, through the same commands that a user would."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.matrix.rows import GATE, Row
from harness.conda.prefix import prefix_of
from harness.core.errors import HostError
from harness.host import paths
from harness.host.progress import to_stderr
from harness.results.document import ResultsFile
from harness.results.reading import read_results
from harness.targets.stack import Stack

_PROFILE = Path(__file__).with_name("profile.sh")


def measure(row: Row) -> ResultsFile:
    """Raises Unsolvable if its stack does not solve."""
    with _borrowed(row.target):
        results = _harness(row.name, "run", *row.scenarios, "--target", row.target)
        if not row.gated:
            return results
        gate = ("gate", row.target, "--profile", str(_PROFILE), "--only", "cma-vader")
        (healthy,) = _harness(f"{row.name}-gate", *gate).scenarios
        return replace(results, scenarios=(*results.scenarios, replace(healthy, id=GATE)))


@contextmanager
def _borrowed(target: str) -> Iterator[None]:
    """A stack that is built for a row goes with it: together they would take tens of gigabytes."""
    kind, _, name = target.partition(":")
    stack = Stack(name, to_stderr) if kind == "stack" else None
    built_here = stack if stack and not stack.is_built else None
    try:
        yield
    finally:
        if built_here:
            paths.remove_tree(prefix_of(built_here.lock))


def _harness(name: str, *arguments: str) -> ResultsFile:
    file = Path(paths.RECORDS_FOLDER, "matrix", f"{name}.json")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    done = subprocess.run([sys.executable, "-m", "harness", *arguments, "--json", file])
    if not file.exists():
        raise HostError(f"{name} exited {done.returncode} with no results", "Its error is above.")
    return read_results(file)
