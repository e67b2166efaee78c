"""Lets a command write its outputs, however its work ended."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.cli.outputs import Outputs, outranked
from harness.core.errors import HarnessError, HostError, one_line
from harness.host.progress import to_stderr
from harness.reports.report import Report


class DeferredError:
    """Holds back whatever ends its `with` block early, for `finishing` to raise."""

    def __init__(self) -> None:
        self._errors: list[BaseException] = []
        # Why the block ended early, if it did.
        self.reason: str | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if error is not None:
            self._errors.append(error)
            self.reason = one_line(getattr(error, "cause", error)) or type(error).__name__
        return True

    @contextmanager
    def finishing(self, outputs: Outputs, document: object, report: Report) -> Iterator[None]:
        """Writes the outputs before the block prints anything, since the terminal may be gone."""
        try:
            outputs.write(document, report, is_whole=not self._errors)
        except (HostError, BrokenPipeError) as error:
            self._errors.append(error)
        yield
        if not self._errors:
            return
        first, *others = self._errors
        for later in others:
            to_stderr(str(later))
        if isinstance(first, OSError) and not isinstance(first, BrokenPipeError):
            first = HostError(one_line(first), "Check its permissions, and the free disk space.")
        raise outranked(first, report.status) if isinstance(first, HarnessError) else first
