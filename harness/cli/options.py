"""Options that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import completion
from harness.cli.helping import JOB_FILE, OUTPUT
from harness.host import output
from harness.host.progress import hush
from harness.results.destination import check_outputs, write_to

JsonFile = Annotated[
    str | None,
    typer.Option(
        "--json",
        metavar="FILE",
        help="Write JSON there; - is standard output.",
        rich_help_panel=OUTPUT,
    ),
]
Runtime = Annotated[
    str,
    typer.Option(
        "--runtime",
        metavar="R",
        autocompletion=lambda: ["auto", "runc", "docker", "kubernetes", "slurm", "process"],
        help="Run with: auto (runc or docker), runc, docker, kubernetes, slurm or process.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        "--only",
        metavar="ID",
        autocompletion=completion.ids,
        help="Only this scenario, or in a gate this check. Repeatable.",
    ),
]
Select = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Which of its services, containers or steps.", rich_help_panel=JOB_FILE
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A variable that the job file leaves open. Repeatable.",
        rich_help_panel=JOB_FILE,
    ),
]
JobFile = Annotated[
    Path | None,
    typer.Option(
        "--profile",
        metavar="FILE",
        help="The job file, whose limits and variables apply.",
        rich_help_panel=JOB_FILE,
    ),
]
ScenarioId = Annotated[
    str,
    typer.Argument(
        metavar="ID", autocompletion=completion.ids, help="A scenario, as `list` names it."
    ),
]
Python = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="The job's Python, if the image's PATH does not lead to it."),
]
ScenarioFolders = Annotated[
    list[Path] | None,
    typer.Option(
        "--scenarios",
        metavar="DIR",
        help="Your own scenarios, beside the built-in ones. Repeatable. Default: ./scenarios.",
    ),
]


def check_json_file(
    file: str | None, *inputs: Path | str | None, job_file: Path | None = None
) -> None:
    """Called before the work, with all that the command reads."""
    if file is not None:
        check_outputs([("--json", file)], inputs, job_file)


def write_json(file: str, document: object) -> None:
    from harness.results.results_file import to_json

    write_to(file, to_json(document))


def answer(json_file: str | None, document: object, text: str, *, always: bool = False) -> None:
    """JSON on standard output displaces `text`, which `always` then sends to standard error."""
    hush()
    is_displaced = json_file is not None and output.is_standard_output(json_file)
    try:
        if json_file:
            write_json(json_file, document)
    finally:  # the answer may have taken an hour to find
        if always or not is_displaced:
            print(text, file=sys.stderr if is_displaced else sys.stdout)
