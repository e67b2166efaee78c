"""Keeps the verdicts of work that may not reach its end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.cli.outputs import Outputs, outranked
from harness.core.errors import HarnessError, HostError, one_line
from harness.host import paths
from harness.host.progress import to_stderr
from harness.reports.report import Report
from harness.reproduce.reproducer import Reproducer
from harness.results.destination import is_replaceable, write_output
from harness.results.document import IncompleteEntry, ResultsFile, ScenarioEntry
from harness.results.result import Status
from harness.results.results_file import UNDER_WAY, to_json
from harness.scenario.catalogue import LoadedScenario


class Verdicts:
    """Of one reproducer. They come in any order, and are given out in that of `entries`."""

    def __init__(self, reproducer: Reproducer, entries: Sequence[LoadedScenario]) -> None:
        self.reproducer = reproducer
        self.ids = [entry.scenario.id for entry in entries]
        self._results: dict[str, ScenarioEntry] = {}

    def add(self, result: ScenarioEntry) -> None:
        self._results[result.id] = result

    @property
    def results(self) -> list[ScenarioEntry]:
        return [self._results[name] for name in self.ids if name in self._results]

    @property
    def progress(self) -> str:
        return f"{len(self._results)} of {len(self.ids)} judged"

    def document(self) -> ResultsFile:
        return self.reproducer.document(*self.results)


class Keeper:
    def __init__(self, outputs: Outputs, records: Path) -> None:
        self._outputs = outputs
        self._records = records
        self._cut_short_by: BaseException | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        """Holds back whatever ends the block early, until `finishing` has written the outputs."""
        try:
            yield
        except BaseException as error:
            self._cut_short_by = error

    def marked(self, results: ResultsFile, wanted: Sequence[str]) -> ResultsFile:
        """Incomplete, if the work was cut short or any of `wanted` has no verdict."""
        judged = {entry.id for entry in results.scenarios}
        pending = tuple(name for name in wanted if name not in judged)
        if self._cut_short_by is None and not pending:
            return results
        return replace(results, incomplete=IncompleteEntry(reason=self._reason, pending=pending))

    def checkpoint(self, results: ResultsFile, wanted: Sequence[str]) -> None:
        """What a SIGKILL would leave. It is never complete, since only the end knows that."""
        results = self.marked(results, wanted)
        unfinished = results.incomplete or IncompleteEntry(reason=UNDER_WAY)
        results = replace(results, incomplete=unfinished)
        self.record(results)
        if (file := self._outputs.json) and is_replaceable(file):
            with suppress(OSError):  # the last write reports it, if it lasts
                write_output(file, to_json(results, indent=None))

    def record(self, results: ResultsFile, name: str = "results.json") -> None:
        """A spare copy among the records, if there are any. No run fails for want of it."""
        with suppress(OSError):
            paths.write_atomically(self._records / name, to_json(results, indent=None))

    @contextmanager
    def finishing(self, document: object, report: Report) -> Iterator[None]:
        """Writes the outputs before the block prints anything, since the terminal may be gone."""
        errors = [self._cut_short_by] if self._cut_short_by else []
        try:
            self._outputs.write(document, report, is_whole=not errors)
        except (HostError, BrokenPipeError) as error:
            errors.append(error)
        yield
        for later in errors[1:]:
            to_stderr(str(later))
        if errors:
            raise _with_exit_code(errors[0], report.status)

    @property
    def _reason(self) -> str:
        error = self._cut_short_by
        if error is None:
            return UNDER_WAY
        return one_line(getattr(error, "cause", error)) or type(error).__name__


def _with_exit_code(error: BaseException, status: Status) -> BaseException:
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        error = HostError(one_line(error), "Check its permissions, and the free disk space.")
    return outranked(error, status) if isinstance(error, HarnessError) else error
