"""Parses the statements of a bash script.

Only an open quote is an error. bash itself runs all that comes before a stray `fi`.

tree-sitter-bash 0.25 is no substitute: with no error, it splits `$A/b-$C.d` in two, and runs a
command on past a blank line that follows a backslash.
"""

import re

from harness.profiles.shell.syntax import (
    Assignment,
    Body,
    Case,
    Chain,
    For,
    Function,
    Group,
    If,
    Parameter,
    Pipeline,
    Simple,
    Statement,
    Test,
    Text,
    While,
    Word,
)
from harness.profiles.shell.words import PLACEHOLDER, WordParser

DECLARATIONS = ("export", "local", "readonly", "declare", "typeset")
_BLANK = re.compile(r"(?:[^\S\n]|\\\n)*(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"(\d{1,2}|&)?(<<<|<<-?|>>|[<>][&|]?)(?!\()[ \t]*")
_KEYWORD = re.compile(r";;&?|;&|\)|(?:[a-z]+|[{}!]|\[\[|\]\])(?![^\s;&|()<>])")
_STRAY = (";;", ";&", ";;&", ")", "}", "then", "elif", "else", "fi", "do", "done", "esac")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[[^]\n]{1,80}\])?(\+?)=")
_FUNCTION = re.compile(r"function[ \t]+([\w:.-]+)(?:[ \t]*\(\))?|([\w:.-]+)[ \t]*\([ \t]*\)")
_CHAINING = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|(?!\|)&?")
_SEPARATOR = re.compile(r";(?![;&])|&")
_IN_A_TEST = re.compile(r"&&|\|\||[;&|<>()]")


def parse(text: str, first_line: int = 1) -> Body:
    return _Parser(text, first_line).body()


class _Parser(WordParser):
    def __init__(self, text: str, first_line: int = 1) -> None:
        super().__init__(text, first_line)
        # Those whose text starts on the next line: its delimiter, whether that is quoted, and
        # the word to fill.
        self._here_documents: list[tuple[str, bool, Word]] = []

    def body(self, *closers: str) -> Body:
        """Up to one of `closers`, which is left to be taken."""
        statements: Body = []
        while self._skip_lines() and (keyword := self._keyword()) not in closers:
            start = self.at
            if keyword in _STRAY:
                self.take(keyword)
            elif not self.match(_SEPARATOR):
                statements.append(self._chain())
                self.at += self.at == start
        return statements

    def _chain(self) -> Statement:
        first, rest = self._pipeline(), []
        while self._skip_blanks() and (operator := self.match(_CHAINING)):
            self._skip_lines()
            rest.append((operator[0], self._pipeline()))
        return Chain(first, rest) if rest else first

    def _pipeline(self) -> Statement:
        self._take_keyword("time")
        is_negated = self._take_keyword("!")
        parts = [self._command()]
        while self._skip_blanks() and self.match(_PIPE):
            self._skip_lines()
            parts.append(self._command())
        return Pipeline(parts, is_negated) if is_negated or parts[1:] else parts[0]

    def _command(self) -> Statement:
        self._skip_blanks()
        if (compound := self._compound()) is None:
            return self._simple()
        while self._skip_blanks() and self._redirection(Simple(0)):
            pass
        return compound

    def _compound(self) -> Statement | None:
        if function := self.match(_FUNCTION):
            self._skip_lines()
            return Function(function[1] or function[2], self._command())
        if arithmetic := self.arithmetic():
            return arithmetic
        if self.take("("):
            return Group(self._closed_by(")"), is_subshell=True)
        keyword = self._keyword()
        if keyword in ("while", "until") and self.take(keyword):
            return While(self._closed_by("do"), self._closed_by("done"), keyword == "until")
        readers = {
            "{": lambda: Group(self._closed_by("}"), is_subshell=False),
            "[[": self._test,
            "if": self._if,
            "case": self._case,
            "for": self._for,
            "select": self._for,
        }
        return readers[keyword]() if keyword in readers and self.take(keyword) else None

    def _closed_by(self, closer: str) -> Body:
        body = self.body(closer)
        self.take(closer)
        return body

    def _if(self) -> Statement:
        condition, then = self._closed_by("then"), self.body("elif", "else", "fi")
        if self.take("elif"):
            return If(condition, then, [self._if()])
        self.take("else")
        return If(condition, then, self._closed_by("fi"))

    def _case(self) -> Statement:
        self._skip_blanks()
        case = Case(self.word(), [])
        self._skip_lines()
        self._take_keyword("in")
        while self._skip_lines() and not self._take_keyword("esac"):
            self.take("(")
            patterns = self._words()
            while self.take("|"):
                patterns += self._words()
            if not self.take(")"):
                break
            case.arms.append((patterns, self.body(";;", ";&", ";;&", "esac")))
            if (closer := self._keyword()) != "esac":
                self.take(closer)
        return case

    def _for(self) -> Statement:
        self._skip_blanks()
        if self.arithmetic():
            name, items = "", [[Parameter("", quoted=True)]]
        else:
            name = _plain(self.word())
            items = [[Parameter("@", quoted=True)]]
        words: list[Word] = self._words() if self._take_keyword("in") else [[*w] for w in items]
        self._closed_by("do")
        return For(name, words, self._closed_by("done"))

    def _test(self) -> Statement:
        words: list[Word] = []
        while self._skip_lines() and not self._take_keyword("]]"):
            operator = self.match(_IN_A_TEST)
            words.append([Text(operator[0], quoted=True)] if operator else self.word())
        return Test(words)

    def _words(self) -> list[Word]:
        words = []
        while self._skip_blanks() and (word := self.word()):
            words.append(word)
        return words

    def _simple(self) -> Simple:
        simple, is_assigning = Simple(self.line), True
        while self._skip_blanks():
            if self._redirection(simple):
                continue
            if is_assigning and (assignment := self._assignment()):
                if simple.words:
                    simple.words.append(assignment)
                else:
                    simple.assignments.append(assignment)
            elif word := self.word():
                is_assigning = is_assigning if simple.words else _plain(word) in DECLARATIONS
                simple.words.append(word)
            else:
                break
        return simple

    def _assignment(self) -> Assignment | None:
        if not (match := self.match(_ASSIGNMENT)):
            return None
        start, name, appends = self.at, match[1], bool(match[3])
        if not self.take("("):
            return Assignment(name, appends, [self.word()], is_one_item=bool(match[2]))
        items: list[Word] = []
        while self._skip_lines():
            if self.take(")"):
                return Assignment(name, appends, items, is_array=True)
            if word := self.word():
                items.append(word)
            else:
                self.at += 1
        self.at = start
        raise self.unclosed("(")

    def _redirection(self, simple: Simple) -> bool:
        if PLACEHOLDER.match(self.text, self.at) or not (match := self.match(_REDIRECTION)):
            return False
        target = self.word()
        if match[2] == "<<<":
            simple.input = target
        elif match[2].startswith("<<"):
            simple.input = []
            is_quoted = any(isinstance(part, Text) and part.quoted for part in target)
            self._here_documents.append((_plain(target), is_quoted, simple.input))
        elif match[2] == ">" and not match[1]:
            simple.output = target
        return True

    def _read_here_documents(self) -> None:
        waiting, self._here_documents = self._here_documents, []
        for delimiter, is_quoted, word in waiting:
            ending = re.compile(rf"^\t*{re.escape(delimiter)}(?:\n|(?=\))|\Z)", re.MULTILINE)
            end = ending.search(self.text, self.at)
            text = self.text[self.at : end.start() if end else None]
            word += [Text(text, True)] if is_quoted else _Parser(text, self.line).quoted_text("")
            self.at = end.end() if end else len(self.text)

    def _keyword(self) -> str:
        match = _KEYWORD.match(self.text, self.at)
        return match[0] if match else ""

    def _take_keyword(self, keyword: str) -> bool:
        self._skip_blanks()
        return self._keyword() == keyword and self.take(keyword)

    def _skip_blanks(self) -> bool:
        """Whether any text is left."""
        self.match(_BLANK)
        return self.at < len(self.text)

    def _skip_lines(self) -> bool:
        while self._skip_blanks() and self.take("\n"):
            self._read_here_documents()
        return self.at < len(self.text)


def _plain(word: Word) -> str:
    return "".join(part.text if isinstance(part, Text) else "$" for part in word)
