"""What the shell's own commands do to its variables and ulimits."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.profiles.shell.expansion import Expander
from harness.profiles.shell.state import ULIMIT, State, Variable
from harness.profiles.shell.syntax import Arithmetic, Assignment, Parameter, Text, Word
from harness.profiles.values import unknown

_NAME = re.compile(r"[A-Za-z_]\w*")
_CHANGED_BY_ARITHMETIC = re.compile(r"(?<!\w)([A-Za-z_]\w*) *(?:\+\+|--|[-+*/%]?=(?!=))")


class Builtins:
    def __init__(self, state: State, expander: Expander) -> None:
        self._state = state
        self._expander = expander
        self._exports_all = False
        self.loops = 0
        # For each function that is running, what its local variables hide.
        self.hidden: list[dict[str, Variable]] = []

    def assign(self, assignment: Assignment, exports: bool = False) -> str:
        name, words = assignment.name, assignment.items
        before = (self._state.get(name) or ()) if assignment.appends else ()
        if assignment.is_one_item or (self.loops and _counts(name, words)):
            items = [unknown(f"${name}")]
        elif assignment.is_array:
            items = [*before, *(item for word in words for item in self._expander.fields(word))]
            items = [unknown(f"${name}")] if "".join(items).startswith("[") else items
        else:
            items = ["".join(before[:1]) + self._expander.text(words[0]), *before[1:]]
        self._state.assign(name, items, (exports or self._exports_all) and not assignment.is_array)
        return name

    def declare(self, program: str, words: list[Word | Assignment]) -> Iterator[str]:
        """`export` and its like. Yields the names that it sets."""
        flags = ""
        for word in words:
            for field in [word] if isinstance(word, Assignment) else self._expander.fields(word):
                if isinstance(field, str) and field.startswith("-"):
                    flags += field
                    continue
                exports = "n" not in flags if program == "export" else "x" in flags
                is_local = program in ("local", "declare", "typeset") and "g" not in flags
                yield from self._declare(field, exports, is_local and bool(self.hidden))

    def _declare(self, field: str | Assignment, exports: bool, is_local: bool) -> Iterator[str]:
        state = self._state
        if isinstance(field, str):
            name, equals, value = field.partition("=")
            if not _NAME.fullmatch(name):
                if exports and "\0" in name:
                    state.assign(name, [name], exports=True)  # the draft says what is left out
                return
            if not equals and not is_local:
                variable = state.variable(name)
                items = variable.items if variable.items or not exports else (unknown(f"${name}"),)
                state.put(name, replace(variable, items=items, is_exported=exports))
                yield name
                return
            field = Assignment(name, False, [[Text(value, quoted=True)]])
        if is_local:
            self.hidden[-1].setdefault(field.name, state.variable(field.name))
        yield self.assign(field, exports)

    def forget(self, expression: str) -> None:
        for name in _CHANGED_BY_ARITHMETIC.findall(expression[:1000]):
            self._state.assign(name, [unknown(f"${name}")])

    def run(self, program: str, arguments: list[str], fed: str | None) -> list[str]:
        """Returns the names that it unsets."""
        state = self._state
        names = list(filter(_NAME.fullmatch, arguments))
        match program, arguments:
            case "unset", _ if "-f" not in arguments:
                for name in names:
                    state.put(name, Variable())
                return names
            case "read" | "mapfile" | "readarray" | "getopts", _:
                # With an empty delimiter, `read` takes all that it is fed.
                whole = fed.strip() if fed and "" in arguments and not names[1:] else None
                for name in names:
                    state.assign(name, [whole or unknown(f"${name}")])
            case "printf", ["-v", name, *_]:
                state.assign(name, [unknown(f"${name}")])
            case "let", _:
                self.forget(" ".join(arguments))
            case "shift", _:
                self._shift("".join(arguments) or "1")
            case "set", _:
                self._set(arguments)
            case "ulimit", _:
                self._ulimit(arguments)
        return []

    def _shift(self, count: str) -> None:
        items = self._state.variable("@").items
        if items is not None and re.fullmatch(r"[0-9]{1,4}", count):
            self._state.put("@", Variable(items[int(count) :]))

    def _set(self, arguments: list[str]) -> None:
        if arguments[:1] == ["--"]:
            is_known = "\0" not in "".join(arguments)
            self._state.put("@", Variable(tuple(arguments[1:]) if is_known else None))
        elif flag := re.search(r"(?<!\S)([-+])(?:[b-z]*a[a-z]*|o allexport)", " ".join(arguments)):
            self._exports_all = flag[1] == "-"

    def _ulimit(self, arguments: list[str]) -> None:
        text = " ".join(arguments)
        sides = re.sub("[^SH]", "", "".join(re.findall(r"(?<!\S)-\w*", text))) or "SH"
        for letter, value in re.findall(r"(?<!\S)-[SH]*([a-z])[SH]* (\0[^\0]*\0|[^-\s]\S*)", text):
            for side in sides:
                self._state.assign(f"{ULIMIT}{letter}{side}", [value])


def _counts(name: str, words: list[Word]) -> bool:
    """Whether the new value is worked out from the old, which a loop does more than once."""
    sums = (part for word in words for part in word if isinstance(part, Arithmetic))
    return any(
        part.name == name if isinstance(part, Parameter) else name in _NAME.findall(part.text)
        for one in sums
        for part in one.expression
        if isinstance(part, Parameter | Text)
    )
