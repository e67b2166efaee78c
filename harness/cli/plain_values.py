"""Spares Typer the values that cannot be wrong.

It checks each with pydantic, whose import takes longer than all the rest of `list`.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

_TEXTS = (str, str | None, list[str], list[str] | None)
_PATHS = (Path, Path | None, list[Path], list[Path] | None)


def as_a_plain_flag(option: Any) -> Any:
    """For `--help`. Typer leaves a bool unchecked, but not the None that it defaults to."""
    if option:
        option.default = False
    return option


def pass_through(command: Any) -> None:
    """Typer still gets each number that was typed, and all that it would refuse."""
    hints = get_type_hints(command.callback)
    for parameter in command.params:
        if not parameter.callback:
            checked = parameter.process_value
            parameter.process_value = partial(_value, parameter, hints[parameter.name], checked)


def _value(parameter: Any, hint: object, checked: Callable[..., Any], ctx: Any, given: Any) -> Any:
    if (given is parameter.default or given in ((), [])) and not parameter.required:
        return parameter.default
    is_many = isinstance(given, list | tuple)
    words = list(given) if is_many else [given]
    # Bytes that are not UTF-8 arrive as surrogates, which are not printable.
    if words and all(isinstance(word, str) and word.isprintable() for word in words):
        if hint in _TEXTS:
            return words if is_many else given
        if hint in _PATHS and all(os.access(word, os.R_OK) for word in words):
            return list(map(Path, words)) if is_many else Path(given)
    return checked(ctx, given)
