"""A log as lines of plain text, and finding a pattern in them at a bounded cost."""

import re
from collections.abc import Sequence
from functools import cache

from harness.core.literals import required

# On a longer line, a pattern sees twice this much at a time, which bounds its backtracking.
REACH = 2000
_LEAD = 100
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROLS = bytes({*range(0x20), 0x7F} - {*b"\t\n\r"})
# C1 controls, and the characters that break a line or turn its direction.
_WIDE_CONTROLS = re.compile("[\x80-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]+")
_RETURN_ENDS_A_LINE = bytes.maketrans(b"\r", b"\n")


def plain(text: str) -> str:
    """Without colour codes and control characters, but for tabs and newlines."""
    # Bytes are many times faster to translate than characters.
    data = _COLOUR.sub("", text).encode(errors="replace")
    text = data.translate(_RETURN_ENDS_A_LINE, _CONTROLS).decode()
    return text if text.isascii() else _WIDE_CONTROLS.sub("", text)


def lines_of(plain_text: str) -> list[str]:
    return list(filter(None, map(str.strip, plain_text.split("\n"))))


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
