"""The files that a command writes its results to."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.helping import OUTPUT
from harness.host.output import is_standard_output
from harness.reports.report import Report
from harness.results.destination import claim

if TYPE_CHECKING:
    from rich.console import Console

JunitFile = Annotated[
    str | None,
    typer.Option("--junit", metavar="FILE", help="Write JUnit XML there.", rich_help_panel=OUTPUT),
]
MarkdownFile = Annotated[
    str | None,
    typer.Option(
        "--markdown",
        metavar="FILE",
        help="Write Markdown for a pull request there.",
        rich_help_panel=OUTPUT,
    ),
]
HtmlFile = Annotated[
    str | None,
    typer.Option(
        "--html",
        metavar="FILE",
        help="Write one self-contained HTML page there.",
        rich_help_panel=OUTPUT,
    ),
]


@dataclass(frozen=True, kw_only=True)
class Outputs:
    json: str | None = None
    junit: str | None = None
    markdown: str | None = None
    html: str | None = None

    @property
    def given(self) -> list[tuple[str, str]]:
        """Each option with its file."""
        return [(f"--{name}", file) for name, file in vars(self).items() if file is not None]

    def claim(self, *inputs: Path | str | None, job_file: Path | None = None) -> None:
        """Called before the work, with all that the command reads."""
        claim(self.given, inputs, job_file)

    def console(self) -> "Console":
        """Where to talk to the user, which is never in the middle of a document."""
        from harness.reports.console import TextConsole

        return TextConsole(stderr=any(is_standard_output(file) for _, file in self.given))

    def renderers(self) -> dict[str, Callable[[Report], str]]:
        """By file. A format is imported only when it is asked for."""
        files = {"junit": self.junit, "markdown": self.markdown, "html": self.html}
        return {
            file: getattr(import_module(f"harness.reports.{name}"), f"to_{name}")
            for name, file in files.items()
            if file
        }
