"""Keeps the verdicts of work that may not reach its end."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.host import output
from harness.results.destination import journal
from harness.results.document import IncompleteEntry, ResultsFile, ScenarioEntry, ShardEntry
from harness.results.merging import joined, pending_of
from harness.results.results_file import to_json

_UNDER_WAY = "it was killed, or is still running"
# A file is written again once it has grown by this much, so all its versions add up to five times
# the last. Writing it after every verdict would cost the square of their number.
GROWTH = 1.25


class ResultsWriter:
    """One target's results. Until `finish`, they are on disk as incomplete, whatever they hold.

    Each verdict is there at once: in the file, or else in its journal.
    """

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
        self._copy = copy
        self._files = [str(one) for one in (file, copy) if one and not output.is_stream(str(one))]
        self._pieces = [results]
        self._judged = len(results.scenarios)
        # How many verdicts each file has by itself.
        self._written = dict.fromkeys(self._files, 0)

    @property
    def pending(self) -> tuple[str, ...]:
        return pending_of(self._results(), self.wanted)

    @property
    def progress(self) -> str:
        return f"{self._judged} of {len(self.wanted)} judged"

    def add(self, more: ResultsFile) -> None:
        """Verdicts come in any order, and are kept in that of `wanted`."""
        self._pieces.append(more)
        self._keep(more.scenarios)

    def update(self, results: ResultsFile) -> None:
        """`results` begin with the verdicts so far."""
        self._pieces = [results]
        self._keep(results.scenarios[self._judged :])

    def checkpoint(self) -> None:
        """Writes what a SIGKILL would leave."""
        self._write_quietly(self.marked(_UNDER_WAY), self._files)

    def finish(self, cut_short_by: str | None = None) -> ResultsFile:
        """The results for `write_final`, which reports a `file` that cannot be written."""
        behind = [one for one in self._files if self._written[one] < self._judged]
        self._write_quietly(self.marked(_UNDER_WAY), [*{*behind} - {str(self._copy)}])
        results = self.marked(cut_short_by)
        self._write_quietly(results, [str(self._copy)] if self._copy else [])
        return results

    def marked(self, cut_short_by: str | None) -> ResultsFile:
        """The results, incomplete if the work was cut short or a verdict is missing."""
        pending = self.pending
        reason = cut_short_by or (_UNDER_WAY if pending else None)
        incomplete = IncompleteEntry(reason=reason, pending=pending) if reason else None
        return replace(self._results(), incomplete=incomplete, shard=self.shard)

    def _results(self) -> ResultsFile:
        if self._pieces[1:]:
            self._pieces = [joined(self._pieces, self.wanted)]
        return self._pieces[0]

    def _keep(self, new: Sequence[ScenarioEntry]) -> None:
        self._judged += len(new)
        lines = "".join(to_json(entry, indent=None) for entry in new)
        due = [
            file
            for file, written in self._written.items()
            if not new or self._judged >= written * GROWTH or not _noted(file, lines)
        ]
        if due:
            self._write_quietly(self.marked(_UNDER_WAY), due)

    def _write_quietly(self, results: ResultsFile, files: Sequence[str]) -> None:
        text = to_json(results, indent=None) if files else ""
        for file in files:
            with suppress(OSError):
                output.write(file, text)
                self._written[file] = self._judged
                journal(file).unlink(missing_ok=True)


def _noted(file: str, lines: str) -> bool:
    """False where no journal can be kept, as in a folder that is read-only."""
    try:
        output.append(journal(file), lines)
    except OSError:
        return False
    return True
