"""Telling the user about work that takes a while."""

import sys
from collections.abc import Callable

Progress = Callable[[str], None]


def to_stderr(message: str) -> None:
    print(f"ddp-harness: {message}", file=sys.stderr, flush=True)
