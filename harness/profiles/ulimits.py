"""The shell's `ulimit`."""

from collections.abc import Mapping

from harness.core.limits import UNLIMITED
from harness.profiles import values
from harness.profiles.draft import Draft
from harness.profiles.profile import Inexpressible

# bash's letter for each ulimit, and the bytes in its unit.
LETTERS = {
    "c": ("core", 1024),
    "d": ("data", 1024),
    "f": ("fsize", 1024),
    "l": ("memlock", 1024),
    "m": ("rss", 1024),
    "s": ("stack", 1024),
    "v": ("as", 1024),
    "e": ("nice", 1),
    "i": ("sigpending", 1),
    "n": ("nofile", 1),
    "q": ("msgqueue", 1),
    "r": ("rtprio", 1),
    "t": ("cpu", 1),
    "u": ("nproc", 1),
    "x": ("locks", 1),
}


def apply(settings: Mapping[str, str], draft: Draft) -> tuple[str, ...]:
    """`settings` are those of a `Command`. Returns the names of their ulimits."""
    found: dict[str, dict[str, int]] = {}
    for (letter, side), text in ((tuple(key), text) for key, text in settings.items()):
        if letter not in LETTERS:
            continue
        name, unit = LETTERS[letter]
        sides = found.setdefault(name, {})
        if text == "unlimited":
            sides[side] = UNLIMITED
        elif text.isascii() and text.isdecimal() and len(text) < 16:
            sides[side] = values.bounded(int(text) * unit)
        else:
            draft.drop(f"`ulimit -{letter}` is left out: its value is the node's, or no number")
    for name, sides in found.items():
        soft, hard = draft.ulimits.get(name, (None, None))
        if sides.keys() == {"S"} and hard is None:
            draft.assume(f"the hard ulimit {name} is the soft one, which is all that is set")
        if hard is not None and any(_lower(side, hard) != side for side in sides.values()):
            draft.drop(f"the command's ulimit for {name} fails, being above the container's")
            continue
        if hard is None and sides:
            draft.assume(f"the node's hard limit allows the command's ulimit for {name}")
        soft, hard = sides.get("S", soft), sides.get("H", hard)
        if sides:
            draft.ulimit(name, _lower(soft, hard), hard if hard is not None else soft)
    return tuple(found)


def _lower(*sides: int | None) -> int:
    return min((side for side in sides if side not in (None, UNLIMITED)), default=UNLIMITED) or 0


def commands(name: str, soft: int, hard: int) -> list[str]:
    letter, unit = next((key, unit) for key, (known, unit) in LETTERS.items() if known == name)
    if any(side > 0 and side % unit for side in (soft, hard)):
        raise Inexpressible(f"the shell counts the ulimit {name} in whole KiB")
    texts = ["unlimited" if side == UNLIMITED else side // unit for side in (soft, hard)]
    both = f"ulimit -{letter} {texts[1]}"
    return [both] if soft == hard else [both, f"ulimit -S -{letter} {texts[0]}"]
