"""Standard output and error, through which only text passes, whoever prints it."""

import io
import sys
from typing import TextIO

from harness.reports.printable import printable


class _TextOnly(io.TextIOWrapper):
    def __init__(self, stream: io.TextIOWrapper) -> None:
        # Logs hold any character, and locales do not.
        stream.reconfigure(errors="backslashreplace")
        super().__init__(
            stream.buffer,
            stream.encoding,
            stream.errors,
            line_buffering=stream.line_buffering or stream.write_through,
            write_through=True,
        )
        self.unfiltered = stream

    def write(self, text: str, /) -> int:
        super().write("\n".join(map(printable, str.split(text, "\n"))))
        return len(text)


def keep_to_text() -> None:
    """For the rest of this process. A document is written as bytes, and stays as it is."""
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            setattr(sys, name, _TextOnly(stream))


def unfiltered(stream: TextIO) -> TextIO:
    """For our own colours."""
    return stream.unfiltered if isinstance(stream, _TextOnly) else stream
