"""What a results file holds of one case. The docstrings are in docs/results.schema.json too."""

from dataclasses import dataclass

from harness.diagnosis.outcome import Outcome


@dataclass(frozen=True, kw_only=True)
class RunEntry:
    """One container. Sizes are bytes; `log` is the path of its output.

    `samples` are [seconds, shm, memory], thinned with their peaks kept; of the repeats of a case
    that end alike, only the first three have them. `lines` are those of the log that matter.
    """

    case: str
    outcome: Outcome
    detail: str = ""
    exit_code: int | None
    seconds: float
    log: str
    lines: tuple[str, ...] = ()
    shm_limit: int | None = None
    memory_limit: int | None = None
    samples: tuple[tuple[float, int, int | None], ...] = ()

    @property
    def kind(self) -> str:
        """Of its case: "fix" for `fix[more-shm]`."""
        return self.case.partition("[")[0]


@dataclass(frozen=True, kw_only=True)
class NotRunEntry:
    """A case that the host could not run."""

    case: str
    reason: str
