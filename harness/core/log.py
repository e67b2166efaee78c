"""Finds a pattern in a log's lines at a bounded cost."""

import re
from collections.abc import Sequence
from functools import cache

from harness.core.literals import required
from harness.inside.reading import REACH

_LEAD = 100


def first_match(patterns: Sequence[re.Pattern[str]], lines: Sequence[str]) -> str | None:
    """The first line to match, earlier patterns taking precedence. Of a long line, that part."""
    text = "\n".join(lines)
    for pattern in patterns:
        if _may_match(pattern, text):
            for line in lines:
                if len(line) > 2 * REACH:
                    if part := _matching_part(pattern, line):
                        return part
                elif pattern.search(line):
                    return line
    return None


def _matching_part(pattern: re.Pattern[str], line: str) -> str | None:
    for start in range(0, len(line), REACH):
        end = start + 2 * REACH
        match = _may_match(pattern, line[start:end]) and pattern.search(line, start, end)
        # One that starts later may rest on the cut: "errno = 1" can go on as "errno = 14".
        if match and match.start() < start + REACH:
            first = max(match.start() - _LEAD, 0)
            return "... " * (first > 0) + line[first:end] + " ..." * (end < len(line))
    return None


def _may_match(pattern: re.Pattern[str], text: str) -> bool:
    return all(any(fixed in text for fixed in choice) for choice in _required(pattern))


_required = cache(required)
