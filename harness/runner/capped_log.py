"""A run's output in bounded memory: its head, its tail, and the telling lines between them."""

import re
from collections.abc import Iterable
from functools import cached_property

from harness.core.literals import Sieve, required
from harness.core.log import first_match
from harness.core.sizes import MIB, format_size
from harness.inside.reading import REACH
from harness.inside.text import lines_of, plain

HEAD = TAIL = MIB
_BLOCK = MIB // 4
# In bytes, of which a character may take several.
_OVERLAP = 4 * REACH


class CappedLog:
    def __init__(self, watched: Iterable[re.Pattern[str]]) -> None:
        """Of what is dropped, it keeps the first line that each of `watched` matches."""
        self._unseen = dict.fromkeys(watched)
        self._head = ""
        self._kept: list[str] = []
        self._dropped = 0
        self._rest = bytearray()

    def add(self, data: bytes | bytearray) -> None:
        self._rest += data
        if not self._head and len(self._rest) > HEAD + _BLOCK + TAIL:
            head, _ = self._take(HEAD)
            self._head = _decoded(head) + ("" if head.endswith(b"\n") else " ...\n")
        while self._head and len(self._rest) > _BLOCK + TAIL:
            block, found = self._take(_BLOCK)
            self._dropped += len(block)
            self._kept += found

    def text(self) -> str:
        if not self._head:
            return _decoded(self._rest)
        notice = f"[ddp-harness: {format_size(self._dropped)} of output was dropped here"
        if self._kept:
            kept = [
                f"{notice}, but for these lines]",
                *self._kept,
                "[ddp-harness: the tail follows]",
            ]
        else:
            kept = [f"{notice}]"]
        return self._head + "\n".join(kept) + "\n" + _decoded(self._rest)

    def _take(self, size: int) -> tuple[bytes, list[str]]:
        """Up to `size` bytes off the front, and those of their lines that are first matches."""
        line_end = max(self._rest.rfind(end, size - _OVERLAP, size) for end in (b"\n", b"\r")) + 1
        taken = bytes(self._rest[: line_end or self._word_end(size)])
        # A line that is cut is read on beyond the cut.
        beyond = b"" if line_end else self._rest[len(taken) : self._word_end(size + _OVERLAP)]
        found = self._first_matches(plain(_decoded(taken + beyond) + " ..." * (not line_end)))
        if not self._head:
            in_head = set(lines_of(plain(_decoded(taken))))
            self._kept += [line for line in found if line not in in_head]
        del self._rest[: len(taken)]
        return taken, found

    def _word_end(self, near: int) -> int:
        """Cut within its last word, "errno = 14" would read as "errno = 1"."""
        return self._rest.rfind(b" ", near - REACH, near) + 1 or near

    def _first_matches(self, text: str) -> list[str]:
        present = self._sieve.possibly_in(text)
        candidates = [one for one in self._unseen if not present.isdisjoint(self._fixed[one])]
        lines = list(dict.fromkeys(lines_of(text))) if candidates else []
        found = {one: line for one in candidates if (line := first_match([one], lines))}
        for pattern in found:
            del self._unseen[pattern]
        return sorted(set(found.values()), key=lambda line: text.find(line.strip(". ")))

    @cached_property
    def _fixed(self) -> dict[re.Pattern[str], tuple[str, ...]]:
        """For each pattern, texts of which every match holds one."""
        return {pattern: required(pattern)[0] for pattern in self._unseen}

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve(text for texts in self._fixed.values() for text in texts)


def _decoded(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")
