"""Finds the first line of a log that each of many patterns matches, in one pass."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from harness.core.literals import Choice, Sieve, required
from harness.diagnosis.blocks import Block, blocks
from harness.inside.reading import REACH

_MARGIN = 300
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[$^]")
# In a user's log a line may follow a prefix, be padded, or be a string in JSON.
_ANCHORS = {"^": r"""(?<![^\s:\]>|"])""", "$": r"""(?=[ \t]*(?:$|"\s*(?:[,}\]]|$)))"""}
_JSON_OPENING = re.compile(r'.*": ?"')
_JSON_CLOSING = re.compile(r'"(?:, ?"[^"]*":|\}|,?\s*$).*')


class Hit(NamedTuple):
    # Where its line starts. It orders hits, and is the same for those on one line.
    place: int
    line: str


class _Needle(NamedTuple):
    regex: re.Pattern[str]
    choices: list[Choice]


def first_hits(log: io.TextIOBase, patterns: Iterable[str]) -> dict[str, Hit]:
    sought = {pattern: _needle(pattern) for pattern in patterns}
    sieve = _sieve(frozenset(needle.choices[0] for needle in sought.values()))
    hits: dict[str, Hit] = {}
    for block in blocks(log):
        present = sieve.possibly_in(block.text)
        for pattern, needle in sought.items():
            if pattern not in hits and (hit := _first_hit(needle, block, present)):
                hits[pattern] = hit
    return hits


@cache
def _needle(pattern: str) -> _Needle:
    loosened = _TOKEN.sub(lambda token: _ANCHORS.get(token[0], token[0]), pattern)
    return _Needle(re.compile(loosened, re.MULTILINE), required(re.compile(pattern)))


@cache
def _sieve(choices: frozenset[Choice]) -> Sieve:
    return Sieve(text for choice in choices for text in choice)


def _first_hit(needle: _Needle, block: Block, present: set[str]) -> Hit | None:
    best, *others = needle.choices
    if present.isdisjoint(best):
        return None
    if not all(any(text in block.text for text in choice) for choice in others):
        return None
    hits = (next(_hits_near(text, needle.regex, block), None) for text in present & {*best})
    return min(filter(None, hits), default=None)


def _hits_near(literal: str, regex: re.Pattern[str], block: Block) -> Iterator[Hit]:
    """The pattern sees only short stretches, which bounds its backtracking on a huge line."""
    text, resume = block.text, 0
    while resume < len(text) and (at := text.find(literal, resume)) >= 0:
        start = max(text.rfind("\n", max(at - REACH, 0), at) + 1, at - REACH)
        end = text.find("\n", at + REACH, at + 2 * REACH)
        end, resume = (end + 1, end + 1) if end >= 0 else (at + 2 * REACH, at + REACH)
        if regex.search(text, start, end):
            yield from _hits_among(regex, block, start, end)


def _hits_among(regex: re.Pattern[str], block: Block, start: int, end: int) -> Iterator[Hit]:
    """Line by line, since a match in the stretch may have spanned several."""
    lines = block.text[start:end].split("\n")
    for index, line in enumerate(lines, 1):
        match = regex.search(line)
        # What follows a cut is unknown: "errno = 1" may go on as "errno = 14".
        if match and (index < len(lines) or match.end() + _MARGIN < len(line)):
            line_start = block.text.rfind("\n", 0, start + match.start()) + 1
            yield Hit(block.offset + line_start, _quoted(line, match))
        start += len(line) + 1


def _quoted(line: str, match: re.Match[str]) -> str:
    before, after = line[: match.start()], line[match.end() :]
    if opening := _JSON_OPENING.match(before):
        before, after = before[opening.end() :], _JSON_CLOSING.sub("", after)
    before = before if len(before) <= _MARGIN else f"... {before[-_MARGIN:]}"
    after = after if len(after) <= _MARGIN else f"{after[:_MARGIN]} ..."
    return f"{before}{match[0]}{after}".strip()
