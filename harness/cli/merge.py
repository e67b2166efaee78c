"""`ddp-harness merge`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.ending import Ending
from harness.cli.outputs import HtmlFile, JunitFile, MarkdownFile, Outputs
from harness.reports.summary import summarise
from harness.results.destination import TARGET, claim, files_by_target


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
    from harness.results import merging
    from harness.results.reading import read_results

    outputs = Outputs(json=json_file, junit=junit, markdown=markdown, html=html)
    outputs.claim(*files)
    parts = [merging.Part(str(file), read_results(file)) for file in files]
    names = files_by_target(json_file, merging.targets_of(parts)) if json_file else {}
    each = [("--json", name) for name in names.values()]
    claim([*each, *replace(outputs, json=None).given], files)
    merged = merging.merge(parts)
    Ending(outputs).conclude(summarise(merged), {names.get(one.target.name): one for one in merged})
