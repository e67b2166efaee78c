"""Keeps what a file's owner, or a later release, added to a document that is written again."""

from collections import defaultdict, deque
from typing import Any

# The first of these that an item of a list has says which one it is.
_NAMING = ("id", "case", "name", "limit", "summary", "kind", "rank", "where")


def carried_over(written: Any, understood: Any, new: Any) -> Any:
    """`new`, with all that `written` has beyond `understood`, which is how it was read.

    All three are plain JSON. What has not changed stays as it was written, its order included.
    """
    if new == understood:
        return written
    if all(isinstance(one, dict) for one in (written, understood, new)):
        kept = {
            key: carried_over(value, understood[key], new[key]) if key in understood else value
            for key, value in written.items()
            if key in new or key not in understood
        }
        return kept | {key: value for key, value in new.items() if key not in kept}
    if all(isinstance(one, list) for one in (written, understood, new)):
        old = defaultdict[object, deque[tuple[Any, Any]]](deque)
        for pair in zip(written, understood, strict=True):
            old[_name(pair[1])].append(pair)
        return [
            carried_over(*old[_name(item)].popleft(), item) if old[_name(item)] else item
            for item in new
        ]
    return new


def _name(item: Any) -> object:
    """Items that have none, or the same, are matched in their order."""
    keys = _NAMING if isinstance(item, dict) else ()
    return next((str(item[key]) for key in keys if key in item), None)
