"""Sizes as people write them. Every unit is binary, as in `docker run`."""

import re
from decimal import Decimal

from harness.core.errors import InputError

MIB = 1 << 20
GIB = 1 << 30

Size = int | str

_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,15})?) ?(?:([kmgt])i?b?|b)?", re.IGNORECASE | re.ASCII)


def parse_size(value: Size, name: str) -> int:
    match = _SIZE.fullmatch(str(value).strip())
    if not match:
        raise InputError(
            f"unknown size {value!r} for {name}",
            "Write a number and a unit, such as '64m' or '2g'.",
        )
    power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
    size = int(Decimal(match[1]) * 1024**power)
    # Docker takes `--shm-size 64` as 64 bytes without a word, and nobody means that.
    if not power and 0 < size < MIB:
        raise InputError(f"{name}={value!r} is only {size} bytes", f"Did you mean '{size}m'?")
    return size


def format_size(size: int) -> str:
    for unit, scale in (("GiB", GIB), ("MiB", MIB), ("KiB", 1024)):
        if size >= scale:
            return f"{round(size / scale, 2):g} {unit}"
    return f"{size} bytes"


def write_size(size: int) -> str:
    """Exactly, as `parse_size` reads it."""
    for unit, scale in (("g", GIB), ("m", MIB), ("k", 1024)):
        if size % scale == 0:
            return f"{size // scale}{unit}"
    return str(size)
