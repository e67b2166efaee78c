"""Parses the words of a shell script: their quotes and expansions."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left

from harness.core.errors import InputError
from harness.profiles.shell.syntax import Arithmetic, Body, Output, Parameter, Text, Word
from harness.profiles.values import unknown

WORD_ENDS = " \t\n;&|<>()"
# What is to be filled in, as in `docker run <image>`. The shell would take it for two redirections.
PLACEHOLDER = re.compile(r"<[A-Za-z][\w./:@-]{0,80}( [\w./:-]{1,40}){0,8}>")
_LITERAL = re.compile(r"\0[^\0]*\0|[^\0\s\\'\"$`;&|<>()}/]+")
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]")
_BRACED = re.compile(
    r"([#!](?=[\w@]))?([A-Za-z_]\w*|\d+|[@*#])(?:\[([^]\n]{1,80})\])?"
    r"(:?[-=?+]|##?|%%?|/[/#%]?|\^\^?|,,?|:|(?=\}))"
)
_PATTERN_GROUP = re.compile(r"(?<=[?*+@!])\([^()\n]*\)")
_ANSI_C = re.compile(r"'((?:\\.|[^'\\])*)'", re.DOTALL)
_BACKTICKED = re.compile(r"((?:\\.|[^`\\])*)`", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "'": "'", '"': '"', "\\": "\\"}


class WordParser(ABC):
    def __init__(self, text: str, first_line: int = 1) -> None:
        self.text = text
        self.at = 0
        self._first_line = first_line
        self._line_ends = [match.start() for match in re.finditer("\n", text)]

    @abstractmethod
    def body(self, *closers: str) -> Body: ...

    def word(self, ends: str = WORD_ENDS, quoted: bool = False) -> Word:
        parts: Word = []
        while self.at < len(self.text):
            if not quoted and self.match(PLACEHOLDER):
                parts.append(Text(unknown("a <placeholder>"), quoted=True))
            elif literal := self.match(_LITERAL) or self.match(_PATTERN_GROUP):
                parts.append(Text(literal[0], quoted))
            elif not quoted and self.text.startswith(("<(", ">("), self.at):
                self.at += 2
                parts.append(self._output(quoted=True))
                parts.append(Text(unknown("a pipe"), quoted=True))
            elif self.peek() in ends:
                break
            else:
                parts += self._special(quoted)
        return parts

    def quoted_text(self, closer: str) -> Word:
        """Up to a double quote or, for a here-document, to the end."""
        start = self.at
        parts: Word = [Text("", quoted=True)]
        while not (closer and self.take(closer)):
            if literal := self.match(_LITERAL):
                parts.append(Text(literal[0], quoted=True))
            elif not (character := self._next()):
                if not closer:
                    break
                self.at = start
                raise self.unclosed(closer)
            elif character == "\\" and self.peek() in ("$", "`", "\\", "\n", closer):
                parts.append(Text(self._next().strip("\n"), quoted=True))
            elif character in "$`":
                parts.append(self._expansion(character, quoted=True))
            else:
                parts.append(Text(character, quoted=True))
        return parts[1:] or parts

    def _special(self, quoted: bool) -> Word:
        character = self._next()
        if character == "\\":
            return [] if self.take("\n") else [Text(self._next(), quoted=True)]
        if character == "'" and not quoted:
            if (end := self.text.find("'", self.at)) < 0:
                raise self.unclosed("'")
            text, self.at = self.text[self.at : end], end + 1
            return [Text(text, quoted=True)]
        if character == '"' or (character == "$" and not quoted and self.take('"')):
            return self.quoted_text('"')
        return [
            self._expansion(character, quoted) if character in "$`" else Text(character, quoted)
        ]

    def _expansion(self, opener: str, quoted: bool) -> Text | Parameter | Output | Arithmetic:
        if opener == "`":
            return self._backticked(quoted)
        if arithmetic := self.arithmetic():
            return arithmetic
        if self.take("("):
            return self._output(quoted)
        if self.take("{"):
            return self._braced(quoted)
        if name := self.match(_NAME):
            return Parameter(name[0], quoted)
        if not quoted and (string := self.match(_ANSI_C)):
            return Text(re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), string[1]), True)
        return Text("$", quoted)

    def _output(self, quoted: bool) -> Output:
        start, body = self.at, self.body(")")
        if not self.take(")"):
            self.at = start
            raise self.unclosed("$(")
        return Output(body, quoted)

    def _backticked(self, quoted: bool) -> Output:
        line = self.line
        if self.peek() == "\n" and self.text[self.at - 2 : self.at - 1] == " ":
            raise InputError(f"line {line} is PowerShell's", "Continue it with a backslash.")
        if not (inner := self.match(_BACKTICKED)):
            raise self.unclosed("`")
        return Output(type(self)(re.sub(r"\\([$`\\])", r"\1", inner[1]), line).body(), quoted)

    def arithmetic(self) -> Arithmetic | None:
        """None, with nothing taken, for what only starts alike: `((a; b) | c)`."""
        if not self.text.startswith("((", self.at):
            return None
        depth = 0
        for end in range(self.at + 1, min(self.at + 1000, len(self.text))):
            depth += {"(": 1, ")": -1}.get(self.text[end], 0)
            if not depth:
                break
        else:
            return None
        if not self.text.startswith("))", end):
            return None
        inner = type(self)(self.text[self.at + 2 : end].replace('"', ""), self.line)
        self.at = end + 2
        return Arithmetic(inner.quoted_text(""))

    def _braced(self, quoted: bool) -> Parameter:
        start, parameter = self.at, Parameter("", quoted)
        if match := self.match(_BRACED):
            prefix, name, index, operator = match.groups("")
            parameter = Parameter(name, quoted, prefix, index, operator)
        # A pattern is one even within double quotes.
        is_text = quoted and parameter.operator[-1:] in "-=?+"
        parameter.operand = self.word("}/" if parameter.operator[:1] == "/" else "}", is_text)
        if self.take("/"):
            parameter.replacement = self.word("}", quoted)
        if not self.take("}"):
            self.at = start
            raise self.unclosed("${")
        return parameter

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def _next(self) -> str:
        character = self.peek()
        self.at += len(character)
        return character

    def take(self, text: str) -> bool:
        found = self.text.startswith(text, self.at)
        self.at += len(text) * found
        return found

    @property
    def line(self) -> int:
        return self._first_line + bisect_left(self._line_ends, self.at)

    def unclosed(self, opener: str) -> InputError:
        return InputError(f"a {opener} is still open at line {self.line}", "Close it.")
