"""The options with which the user gives a command of their own."""

from pathlib import Path
from typing import Annotated

import typer

from harness.core.errors import InputError
from harness.jobs.copies import read_copies
from harness.jobs.profile_runner import OwnCommand

Copies = Annotated[
    list[Path] | None,
    typer.Option(
        "--copy",
        metavar="PATH",
        help="Copy this file or small folder in, and run the command beside it. Repeatable.",
    ),
]
CommandTimeout = Annotated[
    int, typer.Option(min=1, max=86400, metavar="SECONDS", help="When to give it up as hung.")
]


def own_command(line: str, seconds: int, copies: list[Path] | None) -> OwnCommand:
    if not line.strip():
        raise InputError("--command is empty", "Give a shell command.")
    return OwnCommand(line, seconds, read_copies(copies or ()))
