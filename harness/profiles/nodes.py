"""How many nodes a job has. It is no limit, so a count that cannot be read is no error."""

import re

from harness.core.errors import InputError
from harness.profiles.tree import Node

_COUNT = r"[1-9][0-9]{0,8}"
# A range is MIN-MAX or a list for Slurm, and MIN:MAX for torchrun.
_FEWEST = re.compile(rf"({_COUNT})(?:\.0+|(?:[-,:][0-9]+)*)")


def is_count(text: str) -> bool:
    return re.fullmatch(_COUNT, text) is not None


def fewest(text: str) -> int | None:
    match = _FEWEST.fullmatch(text)
    return int(match[1]) if match else None


def at(owner: Node, path: str, default: int | None = None) -> int | None:
    """`default` is for a count that is absent, and not for one that is unreadable."""
    try:
        text = owner[path].text
    except InputError:
        return None
    if not text:
        return default
    return 0 if text == "0" else fewest(text)
