"""The files that a command writes its results to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.core.errors import HarnessError, HostError
from harness.reports.report import Report
from harness.results.destination import STANDARD_OUTPUT, claim, earlier, write_final
from harness.results.result import Status
from harness.results.results_file import to_json

if TYPE_CHECKING:
    from rich.console import Console

JunitFile = Annotated[
    str | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML there.")
]
MarkdownFile = Annotated[
    str | None,
    typer.Option("--markdown", metavar="FILE", help="Write Markdown for a pull request there."),
]
HtmlFile = Annotated[
    str | None,
    typer.Option("--html", metavar="FILE", help="Write one self-contained HTML page there."),
]


@dataclass(frozen=True, kw_only=True)
class Outputs:
    json: str | None = None
    junit: str | None = None
    markdown: str | None = None
    html: str | None = None

    def claim(self, *inputs: Path) -> None:
        """Called before the work. `inputs` are files that must not be overwritten."""
        given = [(f"--{name}", file) for name, file in vars(self).items() if file is not None]
        claim(given, inputs)

    def console(self) -> "Console":
        """Where to talk to the user, which is never in the middle of a document."""
        from harness.reports.console import TextConsole

        stderr = STANDARD_OUTPUT in vars(self).values()
        return TextConsole(stderr=stderr)

    def write(self, document: object, report: Report, *, is_whole: bool = True) -> None:
        """Writes each that can be written, and then raises for any that cannot."""
        failures: dict[str, OSError] = {}
        for file, text in self._rendered(document, report):
            try:
                write_final(file, text, is_whole=is_whole)
            except OSError as error:
                failures[file] = error
        if failures:
            raise _unwritten(failures, report.status)

    def _rendered(self, document: object, report: Report) -> Iterator[tuple[str, str]]:
        if self.json:
            yield self.json, to_json(document)
        if self.junit:
            from harness.reports.junit import to_junit

            yield self.junit, to_junit(report)
        if self.markdown:
            from harness.reports.markdown import to_markdown

            yield self.markdown, to_markdown(report)
        if self.html:
            from harness.reports.html import to_html

            yield self.html, to_html(report)


def _unwritten(failures: dict[str, OSError], status: Status) -> Exception:
    if all(isinstance(error, BrokenPipeError) for error in failures.values()):
        return BrokenPipeError()
    causes = [f"cannot write {file}: {error.strerror}" for file, error in failures.items()]
    kept = [f" The earlier one is {earlier(file)}." for file in failures if earlier(file).exists()]
    way_out = "Check the free disk space, and the folder's permissions." + "".join(kept)
    return outranked(HostError("; ".join(causes), way_out), status)


def outranked(error: HarnessError, status: Status) -> HarnessError:
    """A failure that was judged stays exit 1, whatever befalls the host afterwards."""
    if status == Status.FAIL:
        error.exit_code = 1
    return error
