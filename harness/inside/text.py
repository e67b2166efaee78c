"""A log as lines of plain text."""

import re
from typing import List

_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROLS = bytes({*range(0x20), 0x7F} - {*b"\t\n\r"})
# C1 controls, and the characters that break a line or turn its direction (U+061C, U+200E-F,
# U+2028-E, U+2066-9). Each is under one of its bytes, which is much faster to look for.
_WIDE_CONTROLS = {
    b"\xc2": re.compile(rb"\xc2[\x80-\x9f]"),
    b"\xd8": re.compile(rb"\xd8\x9c"),
    b"\x80": re.compile(rb"\xe2\x80[\x8e\x8f\xa8-\xae]"),
    b"\x81": re.compile(rb"\xe2\x81[\xa6-\xa9]"),
}
_RETURN_ENDS_A_LINE = bytes.maketrans(b"\r", b"\n")


def plain(text: str) -> str:
    """Without colour codes and control characters, but for tabs and newlines."""
    return plain_utf8(text.encode(errors="replace")).decode()


def plain_utf8(data: bytes) -> bytes:
    """Bytes are many times faster to translate and to search than characters."""
    data = _COLOUR.sub(b"", data) if b"\x1b" in data else data
    data = data.translate(_RETURN_ENDS_A_LINE, _CONTROLS)
    for byte, controls in _WIDE_CONTROLS.items():
        data = controls.sub(b"", data) if byte in data else data
    return data


def lines_of(plain_text: str) -> List[str]:
    return list(filter(None, map(str.strip, plain_text.split("\n"))))
