"""Expands the words of a shell script. What only a run would tell stays marked as unknown."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from harness.profiles import folding
from harness.profiles.shell.state import State
from harness.profiles.shell.syntax import Arithmetic, Body, Output, Parameter, Text, Word
from harness.profiles.values import unknown
from harness.profiles.variables import HAS_ITS_DEFAULT, concealed, substitute

# Inside a word: where an expansion splits it, and a pair of quotes with nothing between them.
_SPLIT, _EMPTY = "\x1f", "\x1e"
_BEYOND_US = unknown("a ${...} expansion")
_LONGEST_EDITED = 300
_WHOEVER = "1000"


class Expander:
    def __init__(self, state: State, output_of: Callable[[Body], str]) -> None:
        self._state = state
        self._output_of = output_of

    def fields(self, word: Word) -> list[str]:
        return [part.replace(_EMPTY, "") for part in self._marked(word).split(_SPLIT) if part]

    def text(self, word: Word) -> str:
        """Where the shell does not split, as in an assignment."""
        return self._marked(word, splits=False).replace(_SPLIT, " ").replace(_EMPTY, "")

    def whoever(self) -> str:
        self._state.notes.append(f"whoever starts the script has user and group {_WHOEVER}")
        return _WHOEVER

    def number(self, expression: str) -> int | None:
        if len(expression) > _LONGEST_EDITED:
            return None
        numbers = re.sub(r"\b[A-Za-z_]\w*", lambda m: f"({self._value(m[0])})", expression)
        return folding.arithmetic(numbers.replace("/", "//"))

    def _marked(self, word: Word, splits: bool = True) -> str:
        parts = []
        if word[:1] == [Text("~", False)] and word[1:2] in ([], [Text("/", False)]):
            word = [Parameter("HOME", quoted=True), *word[1:]]
        for part in word:
            if isinstance(part, Arithmetic):
                number = self.number(self.text(part.expression))
                parts.append(unknown("arithmetic") if number is None else str(number))
                continue
            value = self._part(part, splits)
            self._state.spend(len(value))
            if not part.quoted:
                # Any kind of blank in the script itself parts two words, as its author meant.
                blanks = r"\s+" if isinstance(part, Text) else r"[ \t\n]+"
                is_whole = isinstance(part, Parameter) and part.operator[-1:] in ("-", "+", "=")
                parts.append(_split(value, blanks) if splits and not is_whole else value)
            else:
                is_every_item = isinstance(part, Parameter) and "@" in (part.name, part.index)
                parts.append(value if is_every_item else value or _EMPTY)
        return "".join(parts)

    def _part(self, part: Text | Parameter | Output, splits: bool) -> str:
        if isinstance(part, Text):
            return part.text
        if isinstance(part, Output):
            return self._output_of(part.body)
        if not part.name or part.prefix == "!":
            return _BEYOND_US
        if part.operator[-1:] in ("-", "=", "?", "+"):
            return self._substituted(part, splits and not part.quoted)
        if (items := self._items(part)) is None:
            return unknown(f"${part.name}")
        if part.prefix or part.name == "#":
            is_count = part.name in "@*#" or part.index in ("@", "*")
            size = len(items) if is_count else len("".join(items))
            is_known = not any(
                item.startswith("\0") if is_count else "\0" in item for item in items
            )
            return str(size) if is_known else _BEYOND_US
        if part.operator == ":" and (part.name in "@*" or part.index in ("@", "*")):
            return _BEYOND_US
        return _joined(part, [self._edited(part, item) for item in items])

    def _value(self, name: str) -> str:
        return self._part(Parameter(name, quoted=True), splits=False)

    def _items(self, part: Parameter) -> list[str] | None:
        name = "@" if part.name in "*#" else part.name
        if (items := self._state.get(name)) is None:
            self._state.get(part.name)
            return [self.whoever()] if name in ("UID", "EUID", "GID") else None
        # Of several words, each is judged where it is used.
        if len(items) == 1 and " -" not in items[0]:
            items = (concealed(name, items[0]),)
        if name == "@" or part.index in ("@", "*"):
            return list(items)
        index = self.number(re.sub(r"[${}]", "", part.index)) if part.index else 0
        if index is None or (index and any(item.startswith("\0") for item in items[: index + 1])):
            return [unknown(f"${name}")]
        return list(items[index:][:1])

    def _substituted(self, part: Parameter, splits: bool) -> str:
        state, name, operator = self._state, part.name, part.operator
        items, known = self._items(part), len(state.taken_for_unset)
        value = None if items is None else _joined(part, items)
        if operator.endswith("?") or (items is None and not state.may_be_unset(name)):
            value = unknown(f"${name}") if value is None else value
        elif value and operator.startswith(":") and not state.without_unset(value):
            value = ""  # a copy of an argument
        unset = [name] if value is None else state.taken_for_unset[known:] * (not value)
        if operator[-1] in "-=":
            state.notes += [f"${one}{HAS_ITS_DEFAULT}" for one in unset]
        elif operator[-1] == "+":
            state.notes += [f"${one} is not set" for one in unset]
        value = _split(value, r"[ \t\n]+") if value and splits else value
        # The operand is expanded only where it counts, since it may hold a command.
        counts = substitute(name, value, operator, "1") != substitute(name, value, operator, "0")
        result = substitute(name, value, operator, self._marked(part.operand, splits) * counts)
        if operator.endswith("=") and counts:
            state.assign(name, [result.replace(_SPLIT, " ").replace(_EMPTY, "")])
        return result

    def _edited(self, part: Parameter, value: str) -> str:
        if not part.operator:
            return value
        operand = self.text(part.operand)
        if "\0" in value + operand or len(value) > _LONGEST_EDITED or len(operand) > 40:
            return _BEYOND_US
        self._state.spend(len(value) ** (2 if part.operator[0] == "/" else 1))
        if part.operator in (",,", "^^"):
            return value.lower() if part.operator == ",," else value.upper()
        if part.operator in ("/", "//"):
            return _replaced(value, operand, self.text(part.replacement), part.operator == "//")
        if part.operator[0] in "#%":
            return _trimmed(value, operand, part.operator)
        bounds = [self.number(bound) for bound in operand.split(":")]
        match bounds if part.operator == ":" else None:
            case [int(start)]:
                return value[start:]
            case [int(start), int(length)]:
                return value[start:][:length]
        return _BEYOND_US


def matches(text: str, pattern: str) -> bool:
    return fnmatchcase(text, pattern.replace("[^", "[!"))


def _joined(part: Parameter, items: list[str]) -> str:
    if "@" in (part.name, part.index):
        return _SPLIT.join(item or _EMPTY * part.quoted for item in items)
    return " ".join(items)


def _trimmed(value: str, pattern: str, operator: str) -> str:
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        head, tail = value[:cut], value[cut:]
        if matches(head if operator[0] == "#" else tail, pattern):
            return tail if operator[0] == "#" else head
    return value


def _replaced(value: str, pattern: str, replacement: str, everywhere: bool) -> str:
    for start in range(len(value)):
        for end in range(len(value), start, -1):
            if matches(value[start:end], pattern):
                rest = value[end:]
                rest = _replaced(rest, pattern, replacement, True) if everywhere else rest
                return value[:start] + replacement + rest
    return value


def _split(value: str, blanks: str) -> str:
    """Splits at blanks, though not inside the description of an unknown value."""
    parts = value.split("\0")
    parts[::2] = (re.sub(blanks, _SPLIT, part) for part in parts[::2])
    return "\0".join(parts)
