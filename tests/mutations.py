"""Strategies that damage a good sample a little, which gets further into a parser than noise."""

import copy

from hypothesis import strategies as st

ODD_TEXTS = [
    "",
    "\x1b]0;x\x07",
    "\x9b2J",
    "\u202ex",
    "\ud800",
    "\udc80",
    "\0",
    "a\nb",
    "9" * 5000,
    "²",
]
_ODD_VALUES = [None, True, -1, 0.5, 2**64, 10**400, 1e308, float("nan"), [], {}, [[]], {"a": None}]
_PIECES = [*"\"'`\\$(){}[]<>&*!|:;,=#@%+-./~ \t\n0", "${", "$(", "<<", "- ", ": ", "1e999", "null"]


@st.composite
def mutated(draw, document):
    """A list or dict of JSON's values, with a few of them replaced, repeated or removed."""
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 3))):
        if places := list(_places(document)):
            parent, key = places[draw(st.integers(0, len(places) - 1))]
            value = copy.deepcopy(draw(st.sampled_from([..., *ODD_TEXTS, *_ODD_VALUES])))
            if value is ...:
                del parent[key]
            elif isinstance(value, str) and isinstance(parent, dict) and draw(st.booleans()):
                parent[value] = parent[key]
            else:
                parent[key] = value
    return document


@st.composite
def edited(draw, text):
    """A text with a few stretches replaced by punctuation, odd text or other parts of itself."""
    for _ in range(draw(st.integers(1, 4))):
        start, source = (draw(st.integers(0, len(text))) for _ in range(2))
        own = text[source : source + draw(st.integers(0, 60))]
        new = draw(st.sampled_from([own, own, own, *_PIECES, *ODD_TEXTS]))
        text = text[:start] + new + text[start + draw(st.sampled_from([0, 0, 1, 3, 20])) :]
    return text


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
