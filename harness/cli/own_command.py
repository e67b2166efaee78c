"""The options with which the user gives a command of their own."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.core.errors import InputError
from harness.jobs.copies import read_copies

if TYPE_CHECKING:
    from harness.jobs.profile_runner import Command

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


def own_command(line: str, seconds: int, copies: list[Path] | None) -> "Command":
    from harness.jobs.profile_runner import Command

    if not line.strip():
        raise InputError("--command is empty", "Give a shell command.")
    return Command(line, seconds, read_copies(copies or ()))
