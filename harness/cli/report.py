"""`ddp-harness report`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.ending import Ending
from harness.cli.options import write_json
from harness.cli.outputs import HtmlFile, JunitFile, MarkdownFile, Outputs
from harness.host.output import STANDARD_OUTPUT
from harness.reports.summary import summarise


def _print_schema(wanted: bool) -> None:
    if wanted:
        from harness.results.reading import results_schema

        write_json(STANDARD_OUTPUT, results_schema())
        raise typer.Exit


def report(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="What run or gate wrote with --json.")
    ],
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
    _schema: Annotated[
        bool,
        typer.Option(
            "--schema",
            callback=_print_schema,
            is_eager=True,
            help="Print the JSON Schema of results files, and exit.",
        ),
    ] = False,
) -> None:
    from harness.results.reading import read_results

    outputs = Outputs(junit=junit, markdown=markdown, html=html)
    outputs.claim(*files)
    results = [read_results(file) for file in files]
    code = 3 if any(one.incomplete for one in results) else 0
    Ending(outputs).conclude(summarise(results), {}, code=code)
