"""Prints the reference of commands, from the Typer app. `make docs` runs it.

It lays the options out itself, since their form in `--help` varies with Typer's release.
"""

from collections.abc import Callable, Iterator
from textwrap import dedent
from typing import Any

import typer
from typer.core import TyperGroup

from harness.cli import app
from harness.reports.page_markup import block, cell, prose

_COLUMNS = 100
_INTRODUCTION = """\
<!-- Generated from harness/cli/ by `make docs`. -->
# Commands

Look up a command's arguments and options here, or in the terminal:

```sh
ddp-harness gate --help
```

[Exit codes](exit-codes.md) has the cases behind each code, and [the glossary](glossary.md) has
the terms."""


def page(application: typer.Typer) -> str:
    command = typer.main.get_command(application)
    root = typer.Context(command, info_name="ddp-harness", terminal_width=_COLUMNS)
    contexts = {one.command_path.partition(" ")[2]: one for one in _below(root)}
    index = ["| Command | Does |", "|---|---|"]
    for name, context in contexts.items():
        summary = cell(context.command.get_short_help_str(limit=_COLUMNS))
        index.append(f"| [`{name}`](#{name.replace(' ', '-')}) | {summary} |")
    blocks = [_INTRODUCTION, "\n".join(index), "## `ddp-harness`", *_section(root)]
    for name, context in contexts.items():
        blocks += [f"{'#' * (2 + name.count(' '))} `{name}`", *_section(context)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _below(context: typer.Context) -> Iterator[typer.Context]:
    if not isinstance(group := context.command, TyperGroup):
        return
    for name in group.list_commands(context):
        if (command := group.get_command(context, name)) and not command.hidden:
            yield (child := typer.Context(command, parent=context, info_name=name))
            yield from _below(child)


def _section(context: typer.Context) -> Iterator[str]:
    command: Any = context.command
    for paragraph in _written_by(command.format_help_text, context).split("\n\n"):
        yield prose(" ".join(paragraph.split())) if paragraph else ""
    shown = [one for one in command.params if not one.hidden]
    words = [context.command_path, "[OPTIONS]" * any(map(_is_option, shown))]
    words += [_argument(one) for one in shown if not _is_option(one)]
    words += ["COMMAND"] * isinstance(command, TyperGroup)
    yield block([" ".join(filter(None, words))])
    if shown:
        yield "\n".join(["| Argument or option | Meaning |", "|---|---|", *map(_row, shown)])
    if epilog := _written_by(command.format_epilog, context):
        yield block(epilog.splitlines())


def _written_by(part: Callable[[Any, Any], None], context: typer.Context) -> str:
    formatter = context.make_formatter()
    part(context, formatter)
    return dedent(formatter.getvalue()).strip("\n")


def _is_option(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "option")


def _value(parameter: Any) -> str:
    return str(parameter.metavar or parameter.name.upper())


def _argument(parameter: Any) -> str:
    value = _value(parameter).strip("[].") + "..." * (parameter.nargs == -1)
    return value if parameter.required else f"[{value}]"


def _row(parameter: Any) -> str:
    if not _is_option(parameter):
        name = _argument(parameter)
    else:
        name = ", ".join([*parameter.opts, *parameter.secondary_opts])
        name += "" if parameter.is_flag else f" {_value(parameter)}"
    meaning = [parameter.help or ""]
    if parameter.required and _is_option(parameter):
        meaning.append("Required.")
    elif parameter.default and parameter.show_default:
        meaning.append(f"Default: {parameter.default}.")
    # GitHub ends a cell at a bar even inside code, and the site would show its escape.
    names = " or ".join(f"`{one}`" for one in name.split("|"))
    return f"| {names} | {cell(' '.join(meaning).strip())} |"


if __name__ == "__main__":
    print(page(app), end="")
