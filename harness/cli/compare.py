"""`ddp-harness compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from harness.checks.observation import check_of
from harness.cli import completion
from harness.cli.ending import Ending
from harness.cli.helping import JOB_FILE
from harness.cli.options import JsonFile, Only, Python, Runtime, ScenarioFolders, Select, Settings
from harness.cli.outputs import HtmlFile, JunitFile, MarkdownFile, Outputs
from harness.cli.own_command import (
    TIMEOUT,
    Command,
    CommandTimeout,
    Copies,
    Job,
    JobOptions,
    Mounts,
    Nodes,
    Patience,
    Steps,
    Variables,
)
from harness.core.errors import InputError, unknown
from harness.host import paths
from harness.host.progress import to_stderr
from harness.reports.comparison_summary import summarise_comparison
from harness.reports.report import Report
from harness.reports.terminal import print_report
from harness.results.document import ResultsFile
from harness.runner.own_job import PATIENCE
from harness.runner.store import Store
from harness.scenario import catalogue
from harness.targets import places_of
from harness.upgrades import comparison

_SIDE = "A target, or the results that `run --json` saved."


def compare(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help=_SIDE, autocompletion=completion.targets_or_files)
    ],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help=_SIDE, autocompletion=completion.targets_or_files)
    ],
    profile: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Gate both under this job file, with OLD as the baseline.",
            rich_help_panel=JOB_FILE,
        ),
    ] = None,
    select: Select = None,
    settings: Settings = None,
    python: Python = None,
    only: Only = None,
    command: Command = None,
    job: Job = False,
    copy: Copies = None,
    mount: Mounts = None,
    env: Variables = None,
    nodes: Nodes = None,
    steps: Steps = None,
    command_timeout: CommandTimeout = TIMEOUT,
    patience: Patience = PATIENCE,
    runtime: Runtime = "auto",
    json_file: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
    folders: ScenarioFolders = None,
) -> None:
    outputs = Outputs(json=json_file, junit=junit, markdown=markdown, html=html)
    own = JobOptions(command, job, copy, mount, env, nodes, steps, command_timeout, patience)
    files = [name for name in (old, new) if _is_file_name(name)]
    inputs = [*files, *own.inputs, *places_of(old), *places_of(new), *catalogue.places_of(folders)]
    outputs.claim(*inputs, job_file=profile)
    own.check(profile)
    sides = {name: _saved(Path(name), only or ()) for name in files}
    _check_kinds(sides, {old, new}, bool(profile) or own.has_command)
    if own.has_command and len(sides) == len({old, new}):
        raise InputError("both sides are saved results, so no job can run", "Name a target.")
    store, ending = Store(paths.new_invocation_folder(Path.cwd())), Ending(outputs)
    if targets := [name for name in dict.fromkeys((old, new)) if name not in sides]:
        from harness.cli.compare_sides import Sides

        kept_as = {name: "old.json" if name == old else "new.json" for name in targets}
        live = Sides(kept_as, runtime, catalogue.discover(folders or ()), store, ending)
        sides = live.results(sides, old, only or (), profile, select, settings or (), python, own)
    compared = comparison.compare(sides[old], sides[new])

    def show(report: Report) -> None:
        if store.folder.exists():
            to_stderr(f"records: {store.folder.relative_to(Path.cwd())}")
        # Both targets' runs would bury the differences, and the other formats have them.
        print_report(replace(report, results=[]), outputs.console())

    ending.conclude(
        summarise_comparison(compared), {json_file: compared}, show=show, code=compared.exit_code
    )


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
    only = [name for name in only if name in entries or not (results.gate and check_of(name))]
    for name in only:
        if name not in entries:
            error = unknown("scenario", name, entries)
            raise InputError(f"{path} has no result for {name!r}", error.way_out)
    return replace(
        results, scenarios=tuple(entries[name] for name in dict.fromkeys(only or entries))
    )


def _check_kinds(saved: Mapping[str, ResultsFile], names: set[str], gates_them: bool) -> None:
    gates = [name for name, results in saved.items() if results.gate]
    if gates_them and (others := [name for name in saved if name not in gates]):
        raise InputError(
            f"{others[0]} does not hold a gate's results", "Leave out --profile and --command."
        )
    if gates and not gates_them and names != set(gates):
        way_out = f"Give a --profile, or run `gate --baseline {gates[0]}`."
        raise InputError(f"{gates[0]} holds a gate's results, and the other side does not", way_out)
