"""The constants and calls of a Python file. It is parsed, and never imported."""

import ast
import re
import warnings
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import Any

from harness.core.errors import InputError
from harness.inside.secrecy import is_secret
from harness.profiles import folding, values
from harness.profiles.files import DEEPEST_NESTING, too_deep
from harness.profiles.folding import COMPUTED
from harness.profiles.tree import Document, Node, from_plain

RUNNING = values.unknown("code that would have to run")
_MOST_VALUES = 2000

Scope = ChainMap[str, Any]


def parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the file's style is not our business
            return ast.parse(text)
    except SyntaxError as error:
        raise InputError(f"it is not valid Python at line {error.lineno}", "Correct it.") from None
    except (RecursionError, MemoryError):  # how the parser refuses deep nesting
        raise too_deep() from None


def constants(body: Sequence[ast.stmt], outer: Mapping[str, Any]) -> dict[str, Any]:
    found = dict(outer)
    for statement in body:
        _assign(statement, found)
    return found


def _assign(statement: ast.stmt, found: MutableMapping[str, Any]) -> None:
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
            folded = folding.fold(value, found) if value else COMPUTED
            # Or it would show wherever it is copied to.
            found[name] = (
                COMPUTED if isinstance(folded, str) and is_secret(name, folded) else folded
            )
        case ast.FunctionDef() | ast.ClassDef():
            pass
        case _:
            found.update(dict.fromkeys(_changed_names(statement), COMPUTED))


def _changed_names(statement: ast.stmt) -> set[str]:
    """Under an `if`, say, or by `ENV.update(...)`."""
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store()) | ast.Subscript(ast.Name(name), _, ast.Store()):
                names.add(name)
            case ast.Attribute(ast.Name(name), "update" | "pop" | "setdefault" | "append"):
                names.add(name)
    return names


def calls(module: ast.Module, wanted: str, records: Sequence[str]) -> Iterator[tuple[str, Node]]:
    """The name and keywords of each call whose name matches. Calls of `records` count as dicts."""
    for call, scope in _calls(module.body, Scope(dict.fromkeys(records, folding.RECORD))):
        if call.keywords and re.fullmatch(wanted, name := folding.callee(call)):
            document = Document("python", f"`{name}(...)` on line {call.lineno}", line=call.lineno)
            arguments = _plain(folding.keywords(call, scope), [_MOST_VALUES])
            yield name, from_plain(arguments, Node(document))


def _calls(body: Sequence[ast.stmt], scope: Scope) -> Iterator[tuple[ast.Call, Scope]]:
    functions = []
    for statement in body:
        if isinstance(statement, ast.FunctionDef):
            functions.append(statement)
        elif blocks := _blocks(statement):
            is_a_loop = isinstance(statement, ast.For | ast.While)
            changed = dict.fromkeys(_changed_names(statement) if is_a_loop else (), COMPUTED)
            for block in blocks:
                yield from _calls(block, scope.new_child(dict(changed)))
        else:
            yield from ((node, scope) for node in ast.walk(statement) if isinstance(node, ast.Call))
        _assign(statement, scope)
    for function in functions:
        names = (node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg))
        yield from _calls(function.body, scope.new_child(dict.fromkeys(names, COMPUTED)))


def _blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    return [getattr(statement, name) for name in ("body", "orelse") if hasattr(statement, name)]


def _plain(value: Any, left: list[int], depth: int = 0) -> Any:
    """`left` bounds a list that holds another twice, which holds another twice."""
    left[0] -= 1
    if left[0] < 0 or depth >= DEEPEST_NESTING:
        return RUNNING
    if isinstance(value, dict):
        return {
            k if isinstance(k, str) else RUNNING: _plain(v, left, depth + 1)
            for k, v in value.items()
        }
    if isinstance(value, list):
        return [_plain(item, left, depth + 1) for item in value]
    return value if value is None or isinstance(value, str | int | float) else RUNNING
