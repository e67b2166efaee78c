"""A pack's `./run`. It needs the standard library alone, and so is not a command of Typer's."""

import argparse
import os
import platform
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from harness import __version__
from harness.core.errors import HostError
from harness.host import output, paths
from harness.host.progress import to_stderr
from harness.pack import host
from harness.reports import text
from harness.reports.exits import guarded
from harness.reports.printable import printable
from harness.reproduce import gpu_runs
from harness.reproduce.reproducer import Reproducer
from harness.results.document import ResultsFile
from harness.results.result import Verdict
from harness.results.writer import ResultsWriter
from harness.runner.store import Store
from harness.runtimes.protocol import Runtime
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.devices import Device, Placement

CACHE = "cache"
_PACK = paths.PACKAGE.parent

Say = Callable[[str], None]


def main() -> None:
    os.environ["XDG_CACHE_HOME"] = str(_PACK / CACHE)
    with guarded():
        options = _parser().parse_args()
        sys.exit(_run(options.ids, options.runtime, options.device, options.to))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run",
        description="Run scenarios on the torch of the Python that starts this.",
        epilog="Exit 0: good; 1: bad; 2: wrong input; 3: cannot tell.",
    )
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: those that need a GPU")
    parser.add_argument(
        "--runtime",
        choices=("auto", "runc", "process"),
        default="auto",
        help="auto is runc, or plain processes where it cannot start",
    )
    parser.add_argument(
        "--device", choices=("cpu", "cuda"), default="cpu", help="for the other scenarios"
    )
    parser.add_argument(
        "--to", type=Path, default=_PACK / "results", metavar="DIR", help="for the results"
    )
    return parser


def _run(ids: Sequence[str], runtime_name: str, device: Device, results: Path) -> int:
    everything = catalogue.built_in()
    on_gpu = [entry for entry in everything if gpus_of(entry.scenario)]
    entries = catalogue.select(everything, ids) if ids else on_gpu
    if not os.access(_PACK, os.W_OK):
        raise HostError(f"{_PACK} cannot be written", "Unpack it into a folder of your own.")
    folder = results.absolute() / paths.new_invocation_folder(results).name
    folder.mkdir(parents=True)
    os.chdir(folder)  # so that the results name their records wherever the folder is taken
    with Path("run.log").open("w", encoding="utf-8", errors="backslashreplace") as log:

        def say(line: str) -> None:
            for stream in (log, sys.stdout):
                print(printable(line), file=stream, flush=True)

        say(f"ddp-harness {__version__}, Python {platform.python_version()}, {platform.platform()}")
        say(f"torch: {host.describe_torch()}")
        target = f"env:{host.environment()}"
        try:
            with closing(host.choose_runtime(runtime_name, say)) as runtime:
                say(f"runtime: {runtime.describe()}\nGPUs: {host.gpus(runtime)}\n")
                document = _judge(entries, target, runtime, device, say)
        finally:
            recorded = gpu_runs.file_of(entries[0])
            output.write(gpu_runs.FILE, recorded.read_bytes() if recorded.exists() else b"{}\n")
        say(text.tally([entry.verdict.value for entry in document.scenarios]))
        say(f"bring back: {folder}")
    return document.exit_code


def _judge(
    entries: Sequence[LoadedScenario], target: str, runtime: Runtime, device: Device, say: Say
) -> ResultsFile:
    store, by_id = Store(Path("records")), {entry.scenario.id: entry for entry in entries}
    with closing(
        Reproducer(target, runtime.name, entries, store, to_stderr, device=device, record=True)
    ) as reproducer:
        writer = ResultsWriter(reproducer.document(), [*by_id], copy=Path("results.json"))
        writer.checkpoint()
        with closing(reproducer.judge_all(entries)) as results:
            for result in results:
                writer.add(reproducer.document(result))
                say("\n".join([text.headline(result, target), *text.details(result)]))
                if result.verdict == Verdict.UNSUPPORTED:
                    placement = Placement(by_id[result.id].scenario, device)
                    if lacks := host.lacks(runtime, placement):
                        say(f"  {lacks}")
                say("")
    return writer.finish()
