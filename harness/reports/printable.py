"""Makes any string safe to show: it moves no cursor, turns no line and commands no CI runner."""

import re

# Our own messages put commands in backticks.
QUOTED = re.compile(r"(?<!\S)`([^`\s][^`]*)`(?=[,.;:]?(?!\S))")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# GitHub obeys "::name" at the start of a line, and "##[name]" anywhere, as Azure does "##vso[".
_TO_A_RUNNER = re.compile(r"^(\s*):(?=:[A-Za-z])|#(?=#(?:vso)?\[)")
_LINE_END = re.compile(r"\r\n|[\r\n]")


def printable_lines(text: str) -> list[str]:
    """Colours are dropped, tabs are kept, and all else that is not printable is spelt out."""
    return list(map(_spelt_out, _lines(text)))


def printable(text: str) -> str:
    return "\n".join(printable_lines(text))


def printable_line(text: str) -> str:
    return _spelt_out(" ".join(_lines(text)).replace("\t", " "))


def _lines(text: str) -> list[str]:
    return _LINE_END.split(_COLOUR.sub("", text).rstrip("\r\n"))


def _spelt_out(line: str) -> str:
    if not line.isprintable():
        line = "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
    return _TO_A_RUNNER.sub(lambda start: f"{start[1] or ''}\\x{ord(start[0][-1]):x}", line)
