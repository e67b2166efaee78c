"""Which of several hundred fixed texts may be in a block, at little more than the cost of one."""

from collections.abc import Iterable

from harness.core.literals import Sieve

# The sieve takes a pass over the block for each text that is shorter.
_LONG = 15


def gists_of(text: bytes) -> list[bytes]:
    """Its lines without their digits. Most logs have few different ones."""
    return text.translate(None, b"0123456789").split(b"\n")


class FixedTexts:
    def __init__(self, texts: Iterable[str]) -> None:
        gists = {text: b"\n".join(gists_of(text.encode())) for text in texts}
        self._short = {text: gist for text, gist in gists.items() if len(gist) < _LONG}
        self._sieve = Sieve(gists.keys() - self._short.keys())
        # One byte is looked for many times faster, and rules out all that hold it. So does a text.
        pieces = {bytes([byte]) for gist in self._short.values() for byte in gist}
        pieces.update(self._short.values())
        self._parts = {
            piece: {part for part in pieces - {piece} if part in piece}
            for piece in sorted(pieces, key=len)
        }

    def possibly_in(self, gists: Iterable[bytes]) -> set[str]:
        block = b"\n".join(dict.fromkeys(gists))
        found: set[bytes] = set()
        for piece, parts in self._parts.items():
            if parts <= found and piece in block:
                found.add(piece)
        short = {text for text, gist in self._short.items() if gist in found}
        return short | self._sieve.possibly_in(block.decode(errors="replace"))
