"""The end of every command that has a report: its outputs and its exit code, however it went."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NoReturn

import typer

from harness.cli.outputs import Outputs
from harness.core.errors import HarnessError, HostError, one_line
from harness.host.output import is_stream
from harness.host.progress import hush, to_stderr
from harness.reports.exits import explained
from harness.reports.report import Report
from harness.reports.summary import with_trouble
from harness.reports.terminal import print_report
from harness.results import destination
from harness.results.result import Status, exit_code
from harness.results.results_file import to_json


class Ending:
    """Holds back whatever ends a `with` block of it early, for `conclude` to raise."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._errors: list[BaseException] = []
        self._unwritten: set[str] = set()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if error is not None:
            self._errors.append(explained(error))
        return True

    @property
    def reason(self) -> str | None:
        """Why the first block ended early, if one did."""
        if not self._errors:
            return None
        first = self._errors[0]
        return one_line(getattr(first, "cause", first)) or type(first).__name__

    def conclude(
        self,
        report: Report,
        documents: Mapping[str | None, object],
        *,
        first: Callable[[], None] = lambda: None,
        show: Callable[[Report], None] | None = None,
        code: int | None = None,
    ) -> NoReturn:
        """Does `first`, writes the JSON `documents` and the reports, shows the summary, and exits.

        The exit code is the report's, unless `code` or an error says otherwise. If it is not 0,
        no report is left green, even one that was written before the error.
        """
        hush()
        if code is None:
            code = 0 if report.status == Status.SKIP else exit_code([report.status])
        is_whole = not self._errors

        def truthful() -> Report:
            trouble = self.reason or (code and f"the command exits {code}")
            return with_trouble(report, trouble) if trouble else report

        with self:
            first()
        texts: dict[str, Callable[[Report], str]] = {
            file: _as_json(document) for file, document in documents.items() if file
        }
        texts |= (renderers := self._outputs.renderers())
        before = self.reason
        # A stream cannot be taken back, so it comes last; and the terminal may be gone.
        for file in sorted(texts, key=lambda file: (is_stream(file), file in renderers)):
            with self:
                self._write(file, texts[file](truthful()), is_whole)
        with self:
            (show or self._print)(truthful())
        if self.reason != before and not report.status.is_problem:
            for file in renderers.keys() - self._unwritten:
                self._correct(file, renderers[file], truthful())
        self._raise(report.status, code)

    def _print(self, report: Report) -> None:
        print_report(report, self._outputs.console())

    def _write(self, file: str, text: str, is_whole: bool) -> None:
        try:
            destination.write_final(file, text, is_whole=is_whole)
        except (HostError, BrokenPipeError):
            self._unwritten.add(file)
            raise

    def _correct(self, file: str, render: Callable[[Report], str], report: Report) -> None:
        if not is_stream(file):
            with self:
                destination.withdraw(file)  # there may be no room for the new one
                self._write(file, render(report), is_whole=False)

    def _raise(self, status: Status, code: int) -> NoReturn:
        if not self._errors:
            raise typer.Exit(code)
        first, *others = self._errors
        for later in (one for one in others if isinstance(one, HarnessError)):
            with suppress(OSError):
                to_stderr(str(later))
        # A failure that was judged stays exit 1, whatever befalls the host afterwards.
        if isinstance(first, HarnessError) and status == Status.FAIL:
            first.exit_code = 1
        raise first


def _as_json(document: object) -> Callable[[Report], str]:
    return lambda _: to_json(document)
