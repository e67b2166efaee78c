"""What the gate's workloads ask of a container, and the shm that a DataLoader needs for it."""

from dataclasses import dataclass

from harness.core.sizes import MIB, format_size

# Each process's semaphores and labels take a page apiece.
_OVERHEAD = 128 * 1024


@dataclass(frozen=True, kw_only=True)
class Demand:
    ranks: int = 2
    # For each rank.
    workers: int = 2
    # How many batches each worker keeps ready: torch's prefetch_factor, with its default.
    prefetch: int = 2
    batch_bytes: int = 16 * MIB

    def __str__(self) -> str:
        batch = format_size(self.batch_bytes)
        return f"{self.ranks} rank(s) with {self.workers} worker(s) each, batches of {batch}"

    @property
    def shm_needed(self) -> int:
        """When a step is slower than loading, so that every worker is as far ahead as it may be."""
        return self._batches_in_shm * self.batch_bytes + self._overhead

    def largest_batch(self, shm: int) -> int | None:
        """None where no batch is too large, since none passes through shm."""
        return max(shm - self._overhead, 0) // self._batches_in_shm if self.workers else None

    @property
    def _batches_in_shm(self) -> int:
        """Beside the workers' own, the batch in use, and the one before it until it is let go."""
        return self.ranks * (self.workers * self.prefetch + 2) if self.workers else 0

    @property
    def _overhead(self) -> int:
        return self.ranks * self.workers * _OVERHEAD
