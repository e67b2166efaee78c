"""The value of a Python expression that is made of constants. Nothing is ever run."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from harness.profiles.files import DEEPEST_NESTING

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"int": int, "str": str, "max": max, "min": min}
_LONGEST_TEXT = 10_000
_MOST_KEYS = 1000


class Computed:
    """Stands for what only running the code would tell."""


COMPUTED = Computed()
# As the value of a name: a class that only holds its keywords. They are folded to a dict, with
# the name of the class under KIND.
RECORD = Computed()
KIND = "class"


def arithmetic(expression: str) -> int | None:
    try:
        value = fold(ast.parse(expression.strip(), mode="eval").body, {})
    except (SyntaxError, ValueError, MemoryError):
        return None
    return value if type(value) is int else None


def fold(node: ast.expr, constants: Mapping[str, Any], depth: int = 0) -> Any:
    def inner(child: ast.expr) -> Any:
        return fold(child, constants, depth + 1) if depth < DEEPEST_NESTING else COMPUTED

    try:
        value = _value(node, constants, inner)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return COMPUTED
    too_large = (
        (isinstance(value, int | float) and not abs(value) < 1 << 63)
        or (isinstance(value, str) and len(value) > _LONGEST_TEXT)
        or (isinstance(value, dict) and len(value) > _MOST_KEYS)
    )
    return COMPUTED if too_large else value


def _value(node: ast.expr, constants: Mapping[str, Any], inner: Callable[[ast.expr], Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return constants[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -inner(operand)
        case ast.BinOp(left, operation, right):
            return _binary(inner(left), operation, inner(right))
        case ast.Subscript(container, key):
            return inner(container)[inner(key)]
        case ast.JoinedStr(parts):
            return "".join(str(_scalar(inner(part))) for part in parts)
        case ast.FormattedValue(value, -1, None):
            return inner(value)
        case ast.List(items) | ast.Tuple(items):
            return list(map(inner, items))
        case ast.Dict(keys, values):
            return mapping([key and inner(key) for key in keys], list(map(inner, values)))
    return _call(node, constants, inner)


def callee(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def keywords(call: ast.Call, constants: Mapping[str, Any]) -> dict[Any, Any]:
    return _keywords(call.keywords, lambda value: fold(value, constants))


def _keywords(given: list[ast.keyword], inner: Callable[[ast.expr], Any]) -> dict[Any, Any]:
    return mapping([keyword.arg for keyword in given], [inner(one.value) for one in given])


def _call(node: ast.expr, constants: Mapping[str, Any], inner: Callable[[ast.expr], Any]) -> Any:
    match node:
        case ast.Call(_, _, given) if constants.get(callee(node)) is RECORD:
            return {KIND: callee(node)} | _keywords(given, inner)
        case ast.Call(ast.Name("dict"), [], given):
            return _keywords(given, inner)
        case ast.Call(ast.Name(name), arguments, []):
            return _FUNCTIONS[name](*(_scalar(inner(argument)) for argument in arguments))
    return COMPUTED


def mapping(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    """A key of None is `**value`. What cannot be unpacked leaves the key COMPUTED."""
    found: dict[Any, Any] = {}
    for key, value in zip(keys, values, strict=True):
        if key is not None:
            found[key] = value
        else:
            found |= value if isinstance(value, dict) else {COMPUTED: COMPUTED}
    return found


def _scalar(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise TypeError
    return value


def _binary(left: Any, operation: ast.operator, right: Any) -> Any:
    if isinstance(operation, ast.BitOr) and isinstance(left, dict):
        return left | right
    repeats_text = isinstance(left, str) or isinstance(right, str)
    if repeats_text and not isinstance(operation, ast.Add):
        return COMPUTED
    if isinstance(operation, ast.Pow | ast.LShift) and right > 64:
        return COMPUTED
    return _OPERATORS[type(operation)](_scalar(left), _scalar(right))
