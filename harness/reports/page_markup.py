"""Text as Markdown for a file, in which it stays text. Only `code` keeps its meaning.

GitHub finds no mentions or references in a file, so escapes do what in a comment takes code.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from harness.reports.markdown import as_code, fenced
from harness.reports.printable import printable_line
from harness.reports.remedies import Suggestion
from harness.reports.wording import sentence

_CODE = re.compile(r"(?<!`)`([^`]*[^`\s][^`]*)`(?!`)")
# An underscore inside a word is no emphasis, and is left alone to be found by a search.
_SPECIAL = re.compile(r"[\\`*<\[\]|~$#]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
# What GitHub would make a link of, whatever is escaped in it.
_ADDRESS = re.compile(r"((?<!\S)\S*?(?:://|www\.|\w@[\w-]+\.\w)\S*?(?=[,.;:]?(?!\S)))", re.I)
_STARTS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+>=]))")


def prose(text: str) -> str:
    """One line, which may start a paragraph."""
    markup, after_code = "", False
    for part, is_code in _parts(printable_line(text).strip()):
        # Side by side, the backticks of two spans would run together.
        markup += " " * after_code + as_code(part) if is_code else _escaped(part)
        after_code = is_code
    return _STARTS_A_BLOCK.sub(r"\1\\", markup)


def _parts(line: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is set as code."""
    for index, stretch in enumerate(_CODE.split(line)):
        parts = ["", stretch] if index % 2 else _ADDRESS.split(stretch)
        yield from ((part, place % 2 == 1) for place, part in enumerate(parts) if part)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def cell(text: str) -> str:
    """In a table even code has its bars escaped."""
    return re.sub(r"(?<!\\)\|", r"\\|", prose(text))


def link(title: str, address: str | None) -> str:
    if address and re.match("https?://", address):
        safe = quote(address, safe="%/:?#@!$&'*+,;=", errors="replace")
        return f"[{_escaped(printable_line(title)) if title == address else prose(title)}]({safe})"
    return prose(title if address in (None, title) else f"{title} {address}")


def block(lines: Iterable[str], syntax: str = "") -> str:
    return "\n".join(fenced("\n".join(lines), syntax))


def remedy_blocks(one: Suggestion) -> Iterator[str]:
    yield f"### {one.name}"
    yield prose(sentence(one.advice))
    if one.settings:
        yield f"Set {' and '.join(map(_setting, one.settings))}."
    if one.code:
        yield block(one.code, "diff")
    yield from map(prose, one.remarks)
    if one.given_at:
        yield f"Given at {link(one.given_at, one.given_at)}."


def _setting(words: str) -> str:
    return as_code(words) if "=" in words else prose(words)
