"""The commands of a shell script, with its own variables expanded. Nothing is ever run."""

from collections.abc import Mapping
from dataclasses import replace

from harness.core.errors import InputError
from harness.profiles.files import too_deep
from harness.profiles.shell.parser import parse
from harness.profiles.shell.state import Command, Outside, State
from harness.profiles.shell.walker import Walker

__all__ = ["Command", "Outside", "commands"]

_COST_OF_A_SCRIPT = 2000
_LONGEST_SCRIPT = 256 * 1024


def commands(
    text: str,
    outside: Outside,
    env: Mapping[str, str] | None = None,
    arguments: list[str] | None = None,
) -> list[Command]:
    """The last has no words, and holds what the script has set by its end.

    `arguments` is None where the script may be given any, and is then read as if given none.
    """
    if len(text) > _LONGEST_SCRIPT:
        raise InputError("it is a script of over 256 KiB", "Save the job in a script of its own.")
    outside.budget.spend(len(text) + _COST_OF_A_SCRIPT)
    walker = Walker(State(outside, env or {}, arguments))
    try:
        walker.walk(parse(text))
        last = replace(walker.command(0, []), is_reached=True)
        walker.walk_uncalled_functions()
    except RecursionError:
        raise too_deep() from None
    return [*walker.commands, last]
