"""Characters that nobody can see, or tell from plain ones, and that break a file."""

import re
import unicodedata

from harness.core.errors import InputError

INVISIBLE = re.compile("[\xa0\xad\u2000-\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff]")
_LOOKALIKE = re.compile(r"(?<!\S)[\u2010-\u2015\u2212]|[\u2018\u2019\u201c\u201d]")
_BLANK_AFTER_BACKSLASH = re.compile(r"\\[ \t]+$")
_LINE = re.compile(r"\bline (\d+)")


def name_of(character: str) -> str:
    name = unicodedata.name(character).lower()
    return f"{'an' if name[0] in 'aeio' else 'a'} {name} (U+{ord(character):04X})"


def with_what_is_invisible(error: InputError, text: str) -> InputError:
    """Names the first such character, of the line that the error speaks of if that has one."""
    if "U+" in error.cause or "--select" in error.way_out:
        return error
    lines = list(enumerate(text.split("\n"), 1))
    named = [int(number) for number in _LINE.findall(error.cause)]
    for number, line in sorted(lines, key=lambda pair: pair[0] not in named):
        code = line if line.startswith("#SBATCH") else re.split(r"(?<!\S)#", line)[0]
        if found := _in_line(code, is_yaml="valid YAML" in error.cause and number in named):
            way_out = f"Retype that in plain characters. If it is not the cause: {error.way_out}"
            return InputError(f"{error.cause}; line {number} has {found}", way_out)
    return error


def _in_line(line: str, is_yaml: bool) -> str | None:
    if match := INVISIBLE.search(line) or _LOOKALIKE.search(line):
        return f"{name_of(match[0])} at column {match.start() + 1}"
    if is_yaml and "\t" in line:
        return f"a tab at column {line.index(chr(9)) + 1}, where YAML takes only spaces"
    return "a blank after its backslash" if _BLANK_AFTER_BACKSLASH.search(line) else None
