"""The fixed text that a pattern cannot match without, and a quick test for many such texts."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

if sys.version_info >= (3, 11):
    from re import _parser  # type: ignore[attr-defined]
else:
    import sre_parse as _parser

# Every match holds at least one of these.
Choice = tuple[str, ...]

_WORD = 8
_SHORTEST = 3
_LONGEST_REPEAT = 100


def required(pattern: re.Pattern[str]) -> list[Choice]:
    """Every match meets each choice. The most selective comes first."""
    parsed = () if pattern.flags & re.IGNORECASE else _parser.parse(pattern.pattern, pattern.flags)
    # The empty text is everywhere: a pattern with nothing fixed has to read every line.
    return _best_first(_choices(parsed)) or [("",)]


def _best_first(choices: Iterable[Choice]) -> list[Choice]:
    useful = (choice for choice in choices if min(map(len, choice)) >= _SHORTEST)
    return sorted(useful, key=lambda choice: -min(map(len, choice)))


def _choices(items: Any, run: str = "") -> Iterator[Choice]:
    """`run` is the fixed text that comes straight before `items`."""
    for code, value in items:
        if code.name == "LITERAL":
            run += chr(value)
            continue
        if code.name == "MAX_REPEAT" and [one.name for one, _ in value[2]] == ["LITERAL"]:
            run += chr(value[2][0][1]) * min(value[0], _LONGEST_REPEAT)
        yield (run,)
        if code.name == "SUBPATTERN" and not value[1] & re.IGNORECASE:
            yield from _choices(value[3], run)
        elif code.name == "ASSERT":
            yield from _choices(value[1])
        elif code.name == "BRANCH":
            branches = [_best_first(_choices(branch, run)) for branch in value[1]]
            if all(branches):
                yield tuple(text for branch in branches for text in branch[0])
        run = ""
    yield (run,)


class Sieve:
    """Rules texts out of a block in one pass, however many there are.

    Read as 8-byte words, a block holds whole words of any text of 15 bytes or more that is in it.
    A shorter text costs a pass of its own.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._gists = {text: _gist(text) for text in texts}
        # A text's words at each of the places where it may start within a word, by the first.
        self._spellings: dict[int | None, list[tuple[str, list[int]]]] = {None: []}
        self._words: set[int] = set()
        for text, gist in self._gists.items():
            for words in (_words(gist[skip:]).tolist() for skip in range(_WORD)):
                self._spellings.setdefault(words[0] if words else None, []).append((text, words))
                self._words.update(words)

    def possibly_in(self, block: str) -> set[str]:
        gist = _gist(block)
        seen = self._words.intersection(_words(gist))
        begun = (one for first in (None, *seen) for one in self._spellings.get(first, ()))
        likely = {text for text, words in begun if seen.issuperset(words)}
        return {text for text in likely if self._gists[text] in gist}


def _gist(text: str) -> bytes:
    """Its distinct lines without their digits, which is very little of most logs."""
    return b"\n".join(dict.fromkeys(text.encode().translate(None, b"0123456789").split(b"\n")))


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _WORD].cast("Q")
