"""Checks JSON that others wrote against type hints, where pydantic may not be installed."""

import json
import re
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, TypeVar

T = TypeVar("T")

DEEPEST = 32
LARGEST_NUMBER = 2**64
# The others stand for bytes that Python could not decode, as 3.6 cannot in the C locale.
_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


class Misshapen(ValueError):
    """Its text is short and printable, whatever the value was."""


def parse(text: str | bytes) -> Any:
    """NaN and the infinities read as None, and every string can be saved as UTF-8."""
    try:
        return _tamed(json.loads(text, parse_constant=lambda _: None), DEEPEST)
    except RecursionError:
        raise _too_deep() from None
    except Misshapen:
        raise
    except ValueError as error:
        raise Misshapen(f"it is not JSON ({error!s:.100})") from None


def build(kind: type[T], value: object) -> T:
    """`value` as that type. Keys that a dataclass does not have are passed over."""
    return typing.cast(T, _built(kind, value, "it"))


def _tamed(value: Any, levels: int) -> Any:
    if isinstance(value, str) and not value.isascii():
        data = _SURROGATE.sub("\ufffd", value).encode(errors="surrogateescape")
        return data.decode(errors="replace")
    if isinstance(value, list | dict) and not levels:
        raise _too_deep()
    if isinstance(value, dict):
        return {_tamed(key, 0): _tamed(item, levels - 1) for key, item in value.items()}
    if isinstance(value, list):
        value[:] = (_tamed(item, levels - 1) for item in value)
    return value


def _too_deep() -> Misshapen:
    return Misshapen(f"it nests more than {DEEPEST} levels deep")


def _built(hint: Any, value: Any, place: str) -> Any:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):  # only `X | None` is understood
        return None if value is None else _built(parts[0], value, place)
    if is_dataclass(hint) and isinstance(value, dict):
        return _instance(hint, value)
    if origin in (dict, Mapping):
        if isinstance(value, dict):
            return {key: _built(parts[1], item, f"{key!a:.40}") for key, item in value.items()}
    elif origin is tuple and parts[-1] is not ...:
        if isinstance(value, list) and len(value) == len(parts):
            return tuple(_built(*pair, place) for pair in zip(parts, value, strict=True))
    elif origin and issubclass(origin, Iterable):
        if isinstance(value, list):
            collection = origin if origin in (list, frozenset) else tuple
            return collection(_built(parts[0], item, place) for item in value)
    elif hint is Any or _is_a(hint, value):
        return value
    raise Misshapen(f"{place} cannot be {value!a:.40}")


def _instance(kind: Any, given: dict[str, Any]) -> Any:
    values = {}
    for field in fields(kind):
        if field.name in given:
            values[field.name] = _built(field.type, given[field.name], field.name)
        elif field.default is MISSING and field.default_factory is MISSING:
            raise Misshapen(f"{field.name} is missing")
    return kind(**values)


def _is_a(hint: Any, value: Any) -> bool:
    if type(value) in (int, float):
        return hint in (type(value), float) and abs(value) <= LARGEST_NUMBER
    return type(value) is hint
