"""Times the harness beside what a user would write without it, and prints a Markdown table."""

import argparse
import os
import platform
import re
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.speed import measures
from benchmarks.speed.overhead import overhead
from benchmarks.speed.rivals import rivals
from benchmarks.speed.table import Row, table
from benchmarks.speed.timing import Failure, timed
from benchmarks.speed.triage import triage
from benchmarks.speed.workbench import FOUNDING, ROOT, Workbench
from harness.core.errors import HarnessError, unknown
from harness.host import paths
from harness.host.progress import to_stderr
from harness.inside import procfs

MEASURES = {
    "overhead": overhead,
    "founding": measures.founding,
    "founding-docker": measures.founding_docker,
    "rivals": rivals,
    "gate": measures.gate,
    "demo": measures.demo,
    "startup": measures.startup,
    "memory": measures.memory,
    "scale": measures.scale,
    "saving": measures.saving,
    "triage": triage,
}
DEFAULT = [name for name in MEASURES if name != "founding-docker"]


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="ddp-harness-bench-"))
    bench = Workbench(
        folder, options.reframe.absolute(), options.only, options.rounds, options.demo_target
    )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode
    hardware = _hardware()  # first, for the load that is not the benchmark's own
    with closing(bench):
        rows, failed = _take(options.measures, bench)
        print(table(rows, failed, hardware), flush=True)
    if failed or options.keep:
        to_stderr(f"the scripts, logs and records are in {folder}")
    else:
        paths.remove_tree(folder)
    return 1 if failed else 0


def _take(names: Sequence[str], bench: Workbench) -> tuple[list[Row], list[str]]:
    """One that fails does not cost the others their figures, nor does Ctrl-C."""
    rows: list[Row] = []
    failed = []
    for index, name in enumerate(names):
        to_stderr(f"measuring {name}")
        start = time.monotonic()
        try:
            rows += MEASURES[name](bench)
        except Exception as error:
            expected = isinstance(error, Failure | HarnessError | OSError)
            to_stderr(f"{name} failed: {error if expected else traceback.format_exc()}")
            failed.append(name)
        except KeyboardInterrupt:
            return rows, [*failed, *names[index:]]
        to_stderr(f"{name} took {time.monotonic() - start:.0f} s")
    return rows, failed


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)}")
    add("--only", action="append", default=[], choices=FOUNDING, metavar="ID", help="repeatable")
    add("--rounds", type=int, metavar="N", help="of how many runs a median is taken")
    add("--reframe", type=Path, default=ROOT / ".venv/reframe/bin/reframe", metavar="PROGRAM")
    add("--demo-target", default="demo", metavar="TARGET", help="what `demo` makes")
    add("--keep", action="store_true", help="keep the scripts, logs and records")
    options = parser.parse_args()
    options.measures = options.measures or DEFAULT
    for name in options.measures:
        if name not in MEASURES:
            parser.error(str(unknown("measure", name, MEASURES)))
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if "rivals" in options.measures and not options.reframe.is_file():
        parser.error(f"there is no {options.reframe}. Run `make bench`, or give --reframe.")
    return options


def _hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    try:
        version = timed(["docker", "version", "--format", "{{.Server.Version}}"], ROOT).output
        engine = f"Docker Engine {version.strip()}"
    except (Failure, OSError):
        engine = "no Docker engine"
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{procfs.host_bytes('MemTotal') / 2**30:.0f} GiB, Linux {platform.release()}, {engine}, "
        f"Python {platform.python_version()}. Load average at the start: {os.getloadavg()[0]:.1f}."
    )


if __name__ == "__main__":
    sys.exit(main())
