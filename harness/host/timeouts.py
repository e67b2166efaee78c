"""The one knob that scales every time-out, and the bound on a wait in a queue."""

import os

from harness.core.errors import InputError

TIMEOUT_SCALE = "DDP_HARNESS_TIMEOUT_SCALE"
QUEUE_TIMEOUT = "DDP_HARNESS_QUEUE_TIMEOUT"


def timeout_scale() -> float:
    return _positive(TIMEOUT_SCALE, 1, 1000, "a positive number, such as 3")


def queue_timeout() -> float:
    """In seconds, for each run."""
    return _positive(QUEUE_TIMEOUT, 600, 1e7, "a number of seconds, such as 3600")


def _positive(setting: str, default: float, most: float, rule: str) -> float:
    text = os.environ.get(setting) or str(default)
    try:
        if 0 < float(text) <= most:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{setting}={text} is not valid", f"Give {rule}.")
