"""Finds the lines of a log that many patterns match, in one pass."""

import heapq
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, chain, islice
from typing import NamedTuple

from harness.core.literals import Choice, required
from harness.diagnosis.blocks import Block, blocks
from harness.diagnosis.fixed_texts import FixedTexts, gists_of
from harness.inside.reading import REACH

# How far a line's surroundings reach. Eight ranks that print a traceback at once fill this much.
CONTEXT = 1 << 16

_MARGIN = 300
_FEW_LINES = 100
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[$^]")
# In a user's log a line may follow a prefix, be padded, or be a string in JSON.
_ANCHORS = {"^": r"""(?<![^\s:\]>|"])""", "$": r"""(?=[ \t]*(?:$|"\s*(?:[,}\]]|$)))"""}
_JSON_OPENING = re.compile(r'.*": ?"')
_JSON_CLOSING = re.compile(r'"(?:, ?"[^"]*":|\}|,?\s*$).*')


class Hit(NamedTuple):
    # Where its line starts. It orders hits, and is the same for those on one line.
    place: int
    line: str
    # Where in `line` the match starts.
    column: int = 0

    @property
    def lead(self) -> str:
        return self.line[: self.column]


class _Needle(NamedTuple):
    regex: re.Pattern[str]
    choices: list[Choice]


@dataclass(frozen=True)
class Page:
    """A block, with what is known of it and what lies around it."""

    block: Block
    gists: list[bytes]
    # The patterns' fixed texts that may be in it.
    present: set[str]
    before: str
    after: str

    @property
    def end(self) -> int:
        return self.block.offset + len(self.block.text)

    def first_hits(self, patterns: Iterable[str]) -> dict[str, Hit]:
        likely = (one for one in patterns if not self.present.isdisjoint(_needle(one).choices[0]))
        return {pattern: hit for pattern in likely if (hit := next(self.hits(pattern), None))}

    def hits(self, pattern: str, *, sampled: bool = False) -> Iterator[Hit]:
        """In order. Of lines that differ only in digits, a sample has the first and the last."""
        regex, (best, *others) = _needle(pattern)
        if self.present.isdisjoint(best):
            return iter(())
        if not all(any(text in self.block.text for text in choice) for choice in others):
            return iter(())
        return heapq.merge(
            *(
                _hits_near(text, regex, self._sample_with(text) if sampled else [self.block])
                for text in self.present & {*best}
            )
        )

    def sampled_hits(self, regex: re.Pattern[str]) -> Iterator[Hit]:
        """Of its first group. It must be one that backtracks little."""
        for part in self._sample:
            yield from _hits_between(regex, part, 0, len(part.text))

    def hits_after(self, place: int, regex: re.Pattern[str]) -> Iterator[Hit]:
        """Likewise, on the lines that follow that one."""
        text, offset = self._surroundings
        start = text.find("\n", place - offset) + 1 or len(text)
        return _hits_between(regex, self._surroundings, start, start + CONTEXT)

    def lines_from(self, place: int) -> Iterator[str]:
        """That line and those after it, as they stand."""
        text, offset = self._surroundings
        start = place - offset
        limit = min(start + CONTEXT, len(text))
        while start < limit:
            end = (text.find("\n", start, limit) + 1 or limit + 1) - 1
            if _says_something(line := text[start : min(end, start + REACH)]):
                yield line
            start = end + 1

    def lines_before(self, place: int) -> Iterator[str]:
        """The nearest first."""
        text, offset = self._surroundings
        end = place - offset - 1
        limit = max(end - CONTEXT, 0)
        while end > limit:
            start = text.rfind("\n", limit, end) + 1 or limit
            if _says_something(line := text[max(start, end - REACH) : end]):
                yield line
            end = start - 1

    @cached_property
    def _surroundings(self) -> Block:
        text = self.before + self.block.text + self.after
        return Block(text, self.block.offset - len(self.before))

    def _sample_with(self, literal: str) -> list[Block]:
        """Where few lines have that text, it is much cheaper to sample those alone."""
        (text, offset), end = self.block, 0
        likes: dict[bytes, list[Block]] = {}
        for _ in range(_FEW_LINES):
            if end == len(text) or (at := text.find(literal, end)) < 0:
                ends = {line for lines in likes.values() for line in (lines[0], lines[-1])}
                return sorted(ends, key=lambda line: line.offset)
            start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
            line = Block(text[start:end], offset + start)
            likes.setdefault(gists_of(line.text.encode())[0], []).append(line)
        return self._sample

    @cached_property
    def _sample(self) -> list[Block]:
        """The runs of lines that are the first or the last of their like."""
        (text, offset), gists = self.block, self.gists
        numbers = range(len(gists))
        kept = set(dict(zip(gists, numbers, strict=True)).values())
        kept.update(dict(zip(gists[::-1], numbers[::-1], strict=True)).values())
        lengths = [0, *accumulate(map(len, text.split("\n")))]
        edges = [lengths[n] + n for n in sorted(kept ^ {n + 1 for n in kept})]
        return [
            Block(text[start:end], offset + start)
            for start, end in zip(edges[::2], edges[1::2], strict=True)
        ]


def pages(log: io.TextIOBase, patterns: Iterable[str]) -> Iterator[Page]:
    """A page can be asked for these patterns only."""
    fixed = _fixed_texts(frozenset(_needle(pattern).choices[0] for pattern in patterns))
    before = ""
    for block, data, after in _with_what_follows(blocks(log)):
        gists = gists_of(data)
        yield Page(block, gists, fixed.possibly_in(gists), before, after)
        before = (before + block.text[-CONTEXT:])[-CONTEXT:]


def loosened(pattern: str) -> re.Pattern[str]:
    """With the anchors that a user's log needs."""
    return _needle(pattern).regex


def hit_on(hit: Hit, pattern: str) -> Hit | None:
    """The same line, as a hit of another pattern."""
    regex, (best, *_) = _needle(pattern)
    match = any(text in hit.line for text in best) and regex.search(hit.line)
    return Hit(hit.place, hit.line, match.start()) if match else None


def _with_what_follows(blocks: Iterable[tuple[Block, bytes]]) -> Iterator[tuple[Block, bytes, str]]:
    held: deque[tuple[Block, bytes]] = deque()
    for block in chain(blocks, [None]):
        held += [block] if block else []
        while held:
            after = "".join(one.text[:CONTEXT] for one, _ in islice(held, 1, None))
            if block and len(after) < CONTEXT:
                break
            yield *held.popleft(), after


@cache
def _needle(pattern: str) -> _Needle:
    loose = _TOKEN.sub(lambda token: _ANCHORS.get(token[0], token[0]), pattern)
    return _Needle(re.compile(loose, re.MULTILINE), required(re.compile(pattern)))


@cache
def _fixed_texts(choices: frozenset[Choice]) -> FixedTexts:
    return FixedTexts(text for choice in choices for text in choice)


def _hits_near(literal: str, regex: re.Pattern[str], parts: Iterable[Block]) -> Iterator[Hit]:
    """The pattern sees only short stretches, which bounds its backtracking on a huge line."""
    for block in parts:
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
            yield _hit(block.offset + line_start, line, *match.span())
        start += len(line) + 1


def _hits_between(regex: re.Pattern[str], block: Block, start: int, end: int) -> Iterator[Hit]:
    text = block.text
    while start < len(text) and (match := regex.search(text, start, end)):
        line_start = text.rfind("\n", 0, match.start(1)) + 1
        start = text.find("\n", match.end(1)) + 1 or len(text)
        span = (match.start(1) - line_start, match.end(1) - line_start)
        yield _hit(block.offset + line_start, text[line_start:start], *span)


def _hit(place: int, line: str, start: int, end: int) -> Hit:
    before, after = line[:start], line[end:]
    if opening := '"' in before and _JSON_OPENING.match(before):
        before, after = before[opening.end() :], _JSON_CLOSING.sub("", after)
    before = before if len(before) <= _MARGIN else f"... {before[-_MARGIN:]}"
    after = after if len(after) <= _MARGIN else f"{after[:_MARGIN]} ..."
    before = before.lstrip()
    return Hit(place, f"{before}{line[start:end]}{after}".strip(), len(before))


def _says_something(line: str) -> bool:
    """It is neither blank, nor what a newline in a JSON record left of that record."""
    return bool(line.strip()) and not line.startswith(('",', '"}'))
