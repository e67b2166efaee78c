"""Whether a test holds. None is "it may", as for a file that has to exist."""

import operator
import re
from collections.abc import Callable, Iterable

from harness.profiles.shell.expansion import Expander, matches
from harness.profiles.shell.state import State

_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    **dict.fromkeys(("-eq", "=="), operator.eq),
    **dict.fromkeys(("-ne", "!="), operator.ne),
    **dict.fromkeys(("-le", "<="), operator.le),
    **dict.fromkeys(("-ge", ">="), operator.ge),
    **dict.fromkeys(("-lt", "<"), operator.lt),
    **dict.fromkeys(("-gt", ">"), operator.gt),
}
_LONGEST_TEST = 100


def negated(holds: bool | None) -> bool | None:
    return None if holds is None else not holds


def either(outcomes: Iterable[bool | None]) -> bool | None:
    found = set(outcomes)
    return True if True in found else None if None in found else False


def both(outcomes: Iterable[bool | None]) -> bool | None:
    return negated(either(map(negated, outcomes)))


def test(words: list[str], state: State) -> bool | None:
    """Of `test`, `[` and `[[`."""
    if len(words) > _LONGEST_TEST or "(" in words:
        return None
    for joints, combined in ((("||", "-o"), either), (("&&", "-a"), both)):
        for at, word in enumerate(words[1:-1], 1):
            if word in joints:
                return combined([test(words[:at], state), test(words[at + 1 :], state)])
    if words[:1] == ["!"] and words[1:]:
        return negated(test(words[1:], state))
    return _primary([state.without_unset(word) for word in words], state)


def _primary(words: list[str], state: State) -> bool | None:
    match words:
        case ["-z", text]:
            return state.is_empty(text)
        case [text] | ["-n", text]:
            return negated(state.is_empty(text))
        case [left, "=" | "==" | "!=" as sign, right]:
            equal = is_like(left, right) if left and right else state.is_empty(left + right)
            return negated(equal) if sign == "!=" else equal
        case [left, sign, right] if sign.startswith("-") and sign in _COMPARISONS:
            if all(re.fullmatch(r"-?[0-9]{1,18}", side) for side in (left, right)):
                return _COMPARISONS[sign](int(left), int(right))
    return None


def is_like(text: str, pattern: str) -> bool | None:
    if pattern == "*":
        return True
    is_beyond_us = "\0" in text + pattern or "(" in pattern or len(text + pattern) > 1000
    return None if is_beyond_us else text == pattern or matches(text, pattern)


def calculation(expression: str, state: State, expander: Expander) -> bool | None:
    """Of `(( EXPRESSION ))`."""
    left, *rest = re.split(r"([<>=!]=|[<>])", state.without_unset(expression), maxsplit=1)
    sign, right = rest or ("!=", "0")
    first, second = expander.number(left), expander.number(right)
    return None if first is None or second is None else _COMPARISONS[sign](first, second)
