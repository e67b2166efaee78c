"""The one knob that scales every time-out."""

import os

from harness.core.errors import InputError

TIMEOUT_SCALE = "DDP_HARNESS_TIMEOUT_SCALE"


def timeout_scale() -> float:
    text = os.environ.get(TIMEOUT_SCALE) or "1"
    try:
        if 0 < float(text) <= 1000:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{TIMEOUT_SCALE}={text} is not valid", "Give a positive number, such as 3.")
