"""Keeps the verdicts of work that may not reach its end."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.results.destination import is_replaceable, write_output
from harness.results.document import IncompleteEntry, ResultsFile, ShardEntry
from harness.results.merging import joined, pending_of
from harness.results.results_file import to_json

_UNDER_WAY = "it was killed, or is still running"


class ResultsWriter:
    """One target's results. Until `finish`, they are on disk as incomplete, whatever they hold."""

    def __init__(
        self,
        results: ResultsFile,
        wanted: Sequence[str] = (),
        *,
        shard: ShardEntry | None = None,
        file: str | None = None,
        copy: Path | None = None,
    ) -> None:
        """`wanted` are the ids to be judged. `file` is the user's; `copy` is among the records."""
        self.wanted = wanted
        self.shard = shard
        self._file = file
        self._results = results
        self._copy = copy

    @property
    def pending(self) -> tuple[str, ...]:
        return pending_of(self._results, self.wanted)

    @property
    def progress(self) -> str:
        return f"{len(self._results.scenarios)} of {len(self.wanted)} judged"

    def add(self, more: ResultsFile) -> None:
        """Verdicts come in any order, and are kept in that of `wanted`."""
        self.update(joined([self._results, more], self.wanted))

    def update(self, results: ResultsFile) -> None:
        self._results = results
        self.checkpoint()

    def checkpoint(self) -> None:
        """Writes what a SIGKILL would leave."""
        self._write_quietly(self.marked(_UNDER_WAY), self._file, self._copy)

    def finish(self, cut_short_by: str | None = None) -> ResultsFile:
        """The results for `write_final`, which reports a `file` that cannot be written."""
        self._write_quietly(results := self.marked(cut_short_by), self._copy)
        return results

    def marked(self, cut_short_by: str | None) -> ResultsFile:
        """The results, incomplete if the work was cut short or a verdict is missing."""
        reason = cut_short_by or (_UNDER_WAY if self.pending else None)
        incomplete = IncompleteEntry(reason=reason, pending=self.pending) if reason else None
        return replace(self._results, incomplete=incomplete, shard=self.shard)

    def _write_quietly(self, results: ResultsFile, *files: str | Path | None) -> None:
        text = to_json(results, indent=None)
        for file in filter(is_replaceable, map(str, filter(None, files))):
            with suppress(OSError):
                write_output(file, text)
