"""Numbers, sizes and switches as the platforms write them. A parser's ValueError is its rule."""

import math
import re
from decimal import Decimal

from harness.core.limits import UNLIMITED
from harness.core.sizes import GIB, MIB

_LARGEST = (1 << 63) - 1
NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})"
_EXPONENT = r"[eE][+-]?[0-9]{1,2}"
_SUFFIXES = {
    **{unit: Decimal(1000) ** n for n, unit in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{unit}i": Decimal(1024) ** n for n, unit in enumerate("KMGTPE", 1)},
}


def unknown(source: str) -> str:
    """Stands in a text for what only the running job knows. No file that we read holds a NUL."""
    return f"\0{source}\0"


def unknown_sources(text: str) -> list[str]:
    return list(dict.fromkeys(text.split("\0")[1::2]))


def unknown_variables(*names: str) -> dict[str, str]:
    return {name: unknown(f"${name}") for name in names}


def as_placeholders(text: str) -> str:
    """For a text that is to be read as a file in its turn."""
    return re.sub("\0[^\0]*\0", "${...}", text)


def matching(pattern: str, text: str, rule: str, flags: int = 0) -> re.Match[str]:
    if match := re.fullmatch(pattern, text.strip(), flags | re.ASCII):
        return match
    raise ValueError(rule)


def bounded(value: Decimal | int) -> int:
    if value > _LARGEST:
        raise ValueError("a smaller number")
    return int(value)


def integer(text: str) -> int:
    # YAML readers disagree on whether 0100 is octal.
    rule = "a whole number, with no leading zero"
    digits = matching(r"([+-]?(?:0|[1-9][0-9_]{0,25}))(?:\.0+)?", text, rule)[1]
    return bounded(int(digits.replace("_", "")))


def count(text: str) -> int:
    if (value := integer(text)) < 0:
        raise ValueError("a whole number, 0 or more")
    return value


def bound(text: str) -> int:
    """One side of a ulimit."""
    if (value := integer(text)) < UNLIMITED:
        raise ValueError("a whole number, or -1 for unlimited")
    return value


def number(text: str) -> float:
    return float(matching(rf"\+?{NUMBER}(?:{_EXPONENT})?", text, "a number, 0 or more")[0])


def switch(text: str) -> bool:
    return bool(matching(r"(true|yes|on|y|t|1)|false|no|off|n|f|0", text, "true or false", re.I)[1])


def user(text: str) -> str:
    name = r"[\w][\w.@-]{0,63}"
    return matching(rf"(?:{name}(?::{name})?)?", text.removesuffix(":"), "USER or USER:GROUP")[0]


def binary_size(amount: str, unit: str | None) -> int:
    return bounded(Decimal(amount) * 1024 ** ("bkmgtp".index((unit or "b").lower())))


def docker_size(text: str) -> int:
    pattern = rf"\+?({NUMBER}(?:{_EXPONENT})?) ?(?:([kmgtp])(?:i?b)?|b)?"
    match = matching(pattern, text, "a size such as 512m, 8g or 8GiB", re.I)
    return binary_size(match[1], match[2])


def docker_swap(text: str) -> int:
    return UNLIMITED if text.strip() == "-1" else docker_size(text)


def mebibytes(text: str) -> int:
    return bounded(int(matching(r"([0-9]{1,15})(?:\.0+)?", text, "a whole number of MiB")[1]) * MIB)


def quantity(text: str) -> Decimal:
    pattern = rf"\+?({NUMBER})(?:({_EXPONENT})|([KMGTPE]i|[numkMGTPE])?)"
    match = matching(pattern, text, "a Kubernetes quantity such as 8Gi, 512Mi or 2")
    return Decimal(match[1] + (match[2] or "")) * _SUFFIXES[match[3] or ""]


def whole_quantity(text: str) -> int:
    return bounded(math.ceil(quantity(text)))


def size_text(size: int, mega: str = "m", giga: str = "g") -> str:
    if size % MIB:
        return str(size)
    return f"{size // MIB}{mega}" if size % GIB or not giga else f"{size // GIB}{giga}"


def plain_number(value: float) -> int | float:
    return int(value) if value == int(value) else value
