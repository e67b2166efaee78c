"""`ddp-harness compare`."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import completion
from harness.cli.deferred import DeferredError
from harness.cli.options import JsonFile, Only, Runtime, ScenarioFolders
from harness.cli.outputs import HtmlFile, JunitFile, MarkdownFile, Outputs
from harness.core.errors import InputError, unknown
from harness.host import paths
from harness.host.progress import to_stderr
from harness.reports.comparison_summary import summarise_comparison
from harness.reports.terminal import print_report
from harness.reproduce.reproducer import Reproducer
from harness.results.document import ResultsFile
from harness.results.writer import ResultsWriter
from harness.runner.store import Store
from harness.scenario import catalogue
from harness.upgrades import comparison

_SIDE = "A target, or the results that `run --json` saved."


def compare(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help=_SIDE, autocompletion=completion.targets_or_files)
    ],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help=_SIDE, autocompletion=completion.targets_or_files)
    ],
    only: Only = None,
    runtime: Runtime = "auto",
    json_file: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
    folders: ScenarioFolders = None,
) -> None:
    """Show what an upgrade changes. Exit 0: no worse; 1: worse; 2: wrong input; 3: cannot tell."""
    outputs = Outputs(json=json_file, junit=junit, markdown=markdown, html=html)
    files = [name for name in (old, new) if _is_file_name(name)]
    outputs.claim(*map(Path, files))
    sides = {name: _saved(Path(name), only or ()) for name in files}
    gates = [name for name, results in sides.items() if results.gate]
    if gates and {old, new} != set(gates):
        way_out = f"Compare it with another gate's results, or run `gate --baseline {gates[0]}`."
        raise InputError(f"{gates[0]} holds a gate's results, and the other side does not", way_out)
    store = Store(paths.new_invocation_folder(Path.cwd()))
    deferred = DeferredError()
    if targets := [name for name in dict.fromkeys((old, new)) if name not in sides]:
        entries = _entries(catalogue.discover(folders or ()), only or (), [*sides.values()])
        kept_as = {name: "old.json" if name == old else "new.json" for name in targets}
        sides |= _run(kept_as, runtime, entries, store, deferred)
    compared = comparison.compare(sides[old], sides[new])
    report = summarise_comparison(compared)
    with deferred.finishing(outputs, compared, report):
        if store.folder.exists():
            to_stderr(f"records: {store.folder.relative_to(Path.cwd())}")
        # Both targets' runs would bury the differences, and the other formats have them.
        print_report(replace(report, results=[]), outputs.console())
    raise typer.Exit(compared.exit_code)


def _is_file_name(name: str) -> bool:
    """A folder named like an image is no results file, and a missing .json is no image."""
    path = Path(name)
    try:
        is_there = path.exists() and not path.is_dir()
    except OSError:
        return False
    return is_there or (name.endswith(".json") and ":" not in name)


def _saved(path: Path, only: Sequence[str]) -> ResultsFile:
    from harness.results.reading import read_results

    results = read_results(path)
    entries = {entry.id: entry for entry in results.scenarios}
    for name in only:
        if name not in entries:
            error = unknown("scenario", name, entries)
            raise InputError(f"{path} has no result for {name!r}", error.way_out)
    return replace(
        results, scenarios=tuple(entries[name] for name in dict.fromkeys(only or entries))
    )


def _entries(
    known: Sequence[catalogue.LoadedScenario], only: Sequence[str], saved: Sequence[ResultsFile]
) -> list[catalogue.LoadedScenario]:
    """Beside saved results, only what there is something to compare with."""
    chosen = catalogue.select(known, only)
    for results in saved:
        ids = {entry.id for entry in results.scenarios}
        chosen = [entry for entry in chosen if entry.scenario.id in ids]
    return [catalogue.without_myths(entry) for entry in chosen]


def _run(
    targets: Mapping[str, str],
    runtime: str,
    entries: Sequence[catalogue.LoadedScenario],
    store: Store,
    deferred: DeferredError,
) -> dict[str, ResultsFile]:
    """`targets` has the name under which each one's results are kept among the records."""
    # Both are resolved first, so that a slip in NEW does not wait for OLD's runs.
    reproducers = {name: Reproducer(name, runtime, entries, store, to_stderr) for name in targets}
    ids = [entry.scenario.id for entry in entries]
    writers = {
        name: ResultsWriter(reproducer.document(), ids, copy=store.folder / targets[name])
        for name, reproducer in reproducers.items()
    }
    with deferred:
        for name, writer in writers.items():
            with closing(reproducers[name]) as side, closing(side.judge_all(entries)) as results:
                for result in results:
                    writer.add(side.document(result))
                    to_stderr(f"{result.id}: {result.verdict.value} ({name}); {writer.progress}")
            writer.finish()
    return {name: writer.marked(deferred.reason) for name, writer in writers.items()}
