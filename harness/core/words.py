"""The words of a command, as they may be shown and stored."""

import re
import shlex
from collections.abc import Iterable, Sequence

from harness.inside.secrecy import is_announced, is_secret, is_secret_value, without_known

UNKNOWN_WORD = "?"
# shlex takes time by the square of a word's length.
LONGEST_WORD = 20_000
_NOT_WRITTEN = re.compile(r"\0|\{\{")


def published(words: Sequence[str], secrets: Sequence[str] = ()) -> tuple[str, ...]:
    """With a stand-in for each word that is not in the file, or that may hold a secret."""
    return tuple(
        UNKNOWN_WORD if _is_withheld(words, index, secrets) else _encodable(word)
        for index, word in enumerate(words)
    )


def shown_setting(text: str, secrets: Iterable[str] = ()) -> str:
    """NAME=VALUE, or for a secret NAME alone, with which --env takes it from the shell."""
    name, _, value = text.partition("=")
    return name if is_secret(name, value) or without_known(value, secrets) != value else text


def pasteable(words: Sequence[str]) -> str:
    """One line for a POSIX shell, whatever the words hold. A report would indent a second."""
    return " ".join(shlex.quote(word) if word.isprintable() else _spelt_out(word) for word in words)


def _spelt_out(word: str) -> str:
    def escaped(character: str) -> str:
        if character.isprintable() and character != "\\":
            return character
        data = character.encode(errors="surrogateescape")
        return "\\n" if character == "\n" else "".join(f"\\0{byte:03o}" for byte in data)

    return f'"$(printf %b {shlex.quote("".join(map(escaped, word)))})"'


def _is_withheld(words: Sequence[str], index: int, secrets: Sequence[str]) -> bool:
    word = words[index]
    if len(word) > LONGEST_WORD or _NOT_WRITTEN.search(word) or is_secret_value(word):
        return True
    return any(secret in word for secret in secrets) or is_announced(words, index)


def _encodable(word: str) -> str:
    return word.encode(errors="replace").decode()
