"""`ddp-harness merge`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.outputs import HtmlFile, JunitFile, MarkdownFile, Outputs
from harness.reports.summary import summarise
from harness.reports.terminal import print_report
from harness.results.destination import TARGET, files_by_target
from harness.results.result import exit_code


def merge(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="What each shard wrote with --json.")
    ],
    json_file: Annotated[
        str | None,
        typer.Option(
            "--json",
            metavar="FILE",
            help=f"Write JSON there; - is standard output. For several targets, name {TARGET}.",
        ),
    ] = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
) -> None:
    """Join shards into one verdict. Exit 0: good; 1: bad; 2: wrong input; 3: cannot tell."""
    from harness.results import merging
    from harness.results.reading import read_results

    outputs = Outputs(json=json_file, junit=junit, markdown=markdown, html=html)
    outputs.claim(*files)
    parts = [merging.Part(str(file), read_results(file)) for file in files]
    names = files_by_target(json_file, merging.targets_of(parts)) if json_file else {}
    saved = {target: Outputs(json=name) for target, name in names.items()}
    for one in saved.values():
        one.claim(*files)
    merged = merging.merge(parts)
    report = summarise(merged)
    with ExitStack() as each:  # whichever of them fails
        each.callback(print_report, report, outputs.console())
        each.callback(replace(outputs, json=None).write, None, report)
        for results in merged if saved else ():
            each.callback(saved[results.target.name].write, results, report)
    raise typer.Exit(exit_code([report.status]))
