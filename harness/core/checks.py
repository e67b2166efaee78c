"""Checks on the values in a declaration, which no type checker may have seen."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from harness.core.errors import InputError, unknown

T = TypeVar("T")


def require(holds: bool, name: str, value: object, rule: str) -> None:
    if not holds:
        raise InputError(f"{name}={value!r} is not valid", f"It must be {rule}.")


def count(value: int | None, name: str, least: int = 1) -> int | None:
    valid = value is None or (type(value) is int and value >= least)
    require(valid, name, value, f"a whole number, {least} or more")
    return value


def flag(value: T, name: str) -> T:
    require(value is None or isinstance(value, bool), name, value, "True or False")
    return value


def listed(values: Iterable[T], name: str, kind: type) -> tuple[T, ...]:
    """Refuses a bare string, which would otherwise pass as a list of its letters."""
    valid = isinstance(values, list | tuple | set) and all(isinstance(v, kind) for v in values)
    require(valid, name, values, f"a list of {kind.__name__}")
    return tuple(values)


def mapping(values: Mapping[str, T] | None, name: str, kind: Any) -> dict[str, T]:
    if values is None:
        return {}
    require(isinstance(values, Mapping), name, values, "a dict")
    for key, value in values.items():
        require(isinstance(key, str) and key != "", name, values, "a dict keyed by names")
        require(isinstance(value, kind), f"{name}[{key!r}]", value, getattr(kind, "__name__", kind))
    return dict(values)


def choice(value: T, kind: str, known: Collection[str]) -> T:
    if not isinstance(value, str) or value not in known:
        raise unknown(kind, value, known)
    return value
