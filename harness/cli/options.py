"""Options that several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness import paths
from harness.cli import completion
from harness.errors import InputError

STANDARD_OUTPUT = "-"

JsonFile = Annotated[
    str | None,
    typer.Option("--json", metavar="FILE", help="Write JSON there; - is standard output."),
]
Runtime = Annotated[
    str,
    typer.Option(
        "--runtime",
        metavar="R",
        autocompletion=lambda: ["auto", "runc", "docker"],
        help="auto, runc or docker.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        "--only",
        metavar="ID",
        autocompletion=completion.ids,
        help="Only this scenario. Repeatable.",
    ),
]
ScenarioFolders = Annotated[
    list[Path] | None,
    typer.Option(
        "--scenarios",
        metavar="DIR",
        help="Your own scenarios, beside the built-in ones. Repeatable. Default: ./scenarios.",
    ),
]


def check_json_file(file: str | None) -> None:
    if file is not None:
        check_output_file("--json", file)


def write_json(file: str, document: object) -> None:
    from harness.reports.results_file import to_json

    write_output(file, to_json(document))


def check_output_file(option: str, file: str) -> None:
    """Before the work, not after it."""
    if file == STANDARD_OUTPUT:
        return
    folder = os.path.dirname(os.path.realpath(file))
    writable = os.access(file if is_stream(file) else folder, os.W_OK)
    if os.path.isdir(file or ".") or file.endswith("/") or not (os.path.isdir(folder) and writable):
        raise InputError(f"cannot write {file!r}", f"Give {option} a file in a folder that exists.")


def write_output(file: str, text: str) -> None:
    """As UTF-8, whatever the locale."""
    if file == STANDARD_OUTPUT:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    elif is_stream(file):
        Path(file).write_text(text, encoding="utf-8")
    else:
        paths.write_atomically(Path(os.path.realpath(file)), text)


def is_stream(file: str) -> bool:
    """/dev/null or a pipe, which must be written to and not replaced."""
    return os.path.exists(file) and not os.path.isfile(file)
