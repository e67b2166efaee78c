"""A log of any size and in any form, as blocks of plain text."""

import codecs
import io
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from harness.inside.reading import REACH
from harness.inside.text import plain_utf8

BLOCK = 1 << 19
# More than REACH, since colour codes, escapes and wide characters take room.
_OVERLAP = 4 * REACH

_JSON_MEMBER = re.compile(rb'": ?[\["]')


class Block(NamedTuple):
    """Whole lines. One that is too long is cut, and the next block repeats its end."""

    text: str
    # Characters of plain text before it.
    offset: int


def blocks(log: io.TextIOBase) -> Iterator[tuple[Block, bytes]]:
    """Each with its text in UTF-8."""
    offset, is_json = 0, False
    for piece in _pieces(log):
        # One byte is looked for many times faster than two.
        is_json = is_json or (b'"' in piece and _JSON_MEMBER.search(piece) is not None)
        data = _plain(piece, is_json)
        yield (block := Block(data.decode(errors="replace"), offset)), data
        offset += len(block.text)


def _pieces(log: io.TextIOBase) -> Iterator[bytes]:
    rest = b""
    for more in _in_utf8(log):
        data = rest + more
        end = data.rfind(b"\n") + 1
        end = data.rfind(b"\r", end) + 1 or end
        if len(data) - end > _OVERLAP:
            rest = data[-_OVERLAP:]
        else:
            data, rest = data[:end], data[end:]
        yield data
    yield rest + b"\n\n"  # the first may be escaped by a backslash


def _in_utf8(log: io.TextIOBase) -> Iterator[bytes]:
    """To decode a file only to encode it again would take a third of the time."""
    if isinstance(log, io.TextIOWrapper) and log.encoding == "utf-8-sig":
        yield log.buffer.read(BLOCK).removeprefix(codecs.BOM_UTF8)
        yield from iter(lambda: log.buffer.read(BLOCK), b"")
    else:
        yield from iter(lambda: log.read(BLOCK).encode(errors="replace"), b"")


def _plain(data: bytes, is_json: bool) -> bytes:
    if is_json and b"\\" in data:
        data = _unescaped(data.decode(errors="replace")).encode(errors="replace")
    # This is syslog's spelling of control characters, which reaches CloudWatch.
    if b"#" in data and b"#0" in data:
        data = data.replace(b"#033[", b"\x1b[").replace(b"#015", b"\n")
    return plain_utf8(data)


def _unescaped(text: str) -> str:
    """All strings at once: parsing each line is too slow, and fails on a prefix or a cut."""
    escaped = text.replace("\\/", "/").encode("latin-1", "backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a plain line among the JSON may hold any backslash
        return escaped.decode("unicode_escape", "replace")
