"""`ddp-harness gate`."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from harness import targets
from harness.cli import completion
from harness.cli.ending import Ending
from harness.cli.helping import BASELINE, BUILT_IN_JOBS, JOB_FILE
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
from harness.core.errors import InputError
from harness.core.sizes import MIB
from harness.host import paths
from harness.host.output import is_stream
from harness.host.progress import to_stderr
from harness.jobs.demand import Demand
from harness.reports.summary import summarise
from harness.results.destination import check_outputs
from harness.results.document import COMMAND_ID, ResultsFile
from harness.results.results_file import results_document
from harness.results.writer import ResultsWriter
from harness.runner.own_job import PATIENCE
from harness.runner.runners import Runners
from harness.runner.store import Store
from harness.scenario import catalogue


def gate(
    target: Annotated[
        str,
        typer.Argument(
            metavar="TARGET",
            autocompletion=completion.targets,
            help="The image, or other target, to check.",
        ),
    ],
    profile: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="The job file, whose limits and variables apply.",
            rich_help_panel=JOB_FILE,
        ),
    ],
    select: Select = None,
    settings: Settings = None,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Results to compare with, and waivers.", rich_help_panel=BASELINE
        ),
    ] = None,
    accept: Annotated[
        bool,
        typer.Option(
            "--accept",
            help="Make these results the baseline, if they are green.",
            rich_help_panel=BASELINE,
        ),
    ] = False,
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
    ranks: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help=f"Training processes. Default: the job file's ranks or GPUs, or {Demand.ranks}.",
            rich_help_panel=BUILT_IN_JOBS,
        ),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help=f"DataLoader workers a rank. Default: {Demand.workers}.",
            rich_help_panel=BUILT_IN_JOBS,
        ),
    ] = None,
    batch_bytes: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help=f"One batch. Default: {Demand.batch_bytes // MIB}m.",
            rich_help_panel=BUILT_IN_JOBS,
        ),
    ] = None,
    python: Python = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A package that has to work, or mpi. Repeatable.",
            rich_help_panel=BASELINE,
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Make warnings red.", rich_help_panel=BASELINE)
    ] = False,
    memory_growth: Annotated[
        int | None,
        typer.Option(
            metavar="PERCENT",
            help="How far peak memory may rise on the baseline's. Default: 50.",
            rich_help_panel=BASELINE,
        ),
    ] = None,
    memory_floor: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="A rise up to this is never red. Default: 100m.",
            rich_help_panel=BASELINE,
        ),
    ] = None,
    runtime: Runtime = "auto",
    json_file: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
    folders: ScenarioFolders = None,
) -> None:
    from harness.gate.gate import Gate
    from harness.gate.options import read_options
    from harness.gate.selection import selected

    outputs = Outputs(json=json_file, junit=junit, markdown=markdown, html=html)
    own = JobOptions(command, job, copy, mount, env, nodes, steps, command_timeout, patience)
    inputs = [*own.inputs, *targets.places_of(target), *catalogue.places_of(folders)]
    outputs.claim(baseline, *inputs, job_file=profile)
    if accept and baseline:
        _check_acceptable(str(baseline.absolute()))
    own.check(profile)
    options = read_options(
        profile,
        select=select,
        settings=settings or (),
        baseline=baseline,
        accept=accept,
        ranks=ranks,
        workers=workers,
        batch_bytes=batch_bytes,
        python=python,
        require=require or (),
        strict=strict,
        memory_growth=memory_growth,
        memory_floor=memory_floor,
        runtime=runtime,
    )
    commands = [own.read(options.profile)] if own.has_command else []
    typed = (*options.typed, *(f"--scenarios={folder}" for folder in folders or ()))
    options = replace(options, command=next(iter(commands), None), typed=typed)
    known = catalogue.discover(folders or ())
    also = ["imports"] if {*(require or ())} - {"torch", "mpi"} else []
    entries, checks, left_out = selected(known, [*only, *also] if only else (), own.has_command)
    store = Store(paths.new_invocation_folder(Path.cwd()))
    runners = Runners(target, runtime, known, store, to_stderr, options.profile.scheduling)
    for one in commands:
        one.words(runners.target.config, options.profile)
    wanted = [*(entry.scenario.id for entry in entries), *(COMMAND_ID for _ in commands)]
    empty, ending = results_document(runners.target, None, []), Ending(outputs)
    writer = ResultsWriter(empty, wanted, file=json_file, copy=store.folder / "results.json")
    judging = Gate(runners, known, entries, options, to_stderr)
    with ending, closing(runners), closing(judging):
        writer.update(judging.judge([*entries, *commands], checks, left_out, writer.update))
    results = writer.finish(ending.reason)
    accepting = partial(_accept, baseline if accept else None, results)
    ending.conclude(summarise([results]), {json_file: results}, first=accepting)


def _check_acceptable(baseline: str) -> None:
    check_outputs([("--baseline", baseline)])
    if is_stream(baseline):
        cause = f"--accept reads the baseline and writes it again, and {baseline} is a stream"
        raise InputError(cause, "Give --baseline a plain file.")


def _accept(baseline: Path | None, results: ResultsFile) -> None:
    from harness.gate.acceptance import accept_into

    if baseline and results.exit_code != 0:
        to_stderr(f"the gate is not green, so did not write the baseline {baseline}")
    elif baseline:
        accept_into(baseline, results)
        to_stderr(f"wrote the baseline {baseline}")
        if results.gate and (count := len(results.gate.left_out)):
            to_stderr(
                f"it has nothing new of the {count} scenarios and checks that --only left out: "
                "accept without --only to record them, the image's packages included"
            )
