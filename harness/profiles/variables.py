"""What the shell and Compose do alike with variables."""

import re
from collections.abc import Callable, Mapping

from harness.core.errors import InputError
from harness.inside.secrecy import is_secret
from harness.profiles.files import LARGEST_FILE
from harness.profiles.values import unknown

HAS_ITS_DEFAULT = " is not set, so its default holds"


def substitute(name: str, value: str | None, operator: str, alternative: str) -> str:
    """`${name OPERATOR alternative}`, which the shell and Compose read alike."""
    missing = value is None or (operator.startswith(":") and not value)
    if operator.endswith("+"):
        return "" if missing else alternative
    if value is not None and not missing:
        return value
    return concealed(name, alternative) if operator[-1:] in ("-", "=") else unknown(f"${name}")


def concealed(name: str, value: str) -> str:
    """Keeps a secret from being copied into a variable with a harmless name."""
    return unknown(f"${name}") if is_secret(name, value) and not value.startswith("-") else value


def filled_in(supplied: Mapping[str, str]) -> Callable[[str], str]:
    """Does to a text what envsubst would, for the variables of --set alone."""

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return concealed(name, supplied[name]) if name in supplied else match[0]

    reference = re.compile(r"\$(\w+)|\$\{([\w.-]+)(?::?-[^{}]*)?\}")
    return (lambda text: reference.sub(value_of, text)) if supplied else str


class Budget:
    """Ten lines that each double a variable must not fill the memory."""

    def __init__(self) -> None:
        self._left = 4 * LARGEST_FILE

    def spend(self, characters: int) -> None:
        self._left -= characters + 1
        if self._left < 0:
            raise InputError(
                "its variables or functions expand without bound", "Write the job out."
            )
