"""A log as lines of plain text."""

import re
from typing import List

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROLS = bytes({*range(0x20), 0x7F} - {*b"\t\n\r"})
# C1 controls, and the characters that break a line or turn its direction.
_WIDE_CONTROLS = re.compile("[\x80-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]+")
_RETURN_ENDS_A_LINE = bytes.maketrans(b"\r", b"\n")


def plain(text: str) -> str:
    """Without colour codes and control characters, but for tabs and newlines."""
    # Bytes are many times faster to translate than characters.
    data = (_COLOUR.sub("", text) if "\x1b" in text else text).encode(errors="replace")
    data = data.translate(_RETURN_ENDS_A_LINE, _CONTROLS)
    text = data.decode()
    return text if len(text) == len(data) else _WIDE_CONTROLS.sub("", text)


def lines_of(plain_text: str) -> List[str]:
    return list(filter(None, map(str.strip, plain_text.split("\n"))))
