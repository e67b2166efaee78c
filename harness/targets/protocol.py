"""What a target has to offer."""

from typing import Protocol

from harness.runtimes.filesystem import Filesystem


class Target(Protocol):
    name: str
    digest: str
    # The runtimes that can run it, in order of preference.
    runtimes: tuple[str, ...]

    def filesystem(self) -> Filesystem:
        """Builds it first, if need be."""
