"""The `ddp-harness` command."""

from contextlib import nullcontext
from importlib import import_module
from typing import Annotated, Any

import typer

from harness import __version__
from harness.cli import completion, plain_values
from harness.cli.helping import HelpingCommand, HelpingGroup, page_of
from harness.cli.pages import PAGES, ROOT, TASKS
from harness.host.progress import heartbeat
from harness.reports.exits import guarded

COMMANDS = [name for names in TASKS.values() for name in names]
# A command is the function of its name in the module of its name, or else is named here.
_PLACES = {"list": "listing:list_scenarios", "stack list": "stack:list_stacks"}


class _Command(HelpingCommand):
    def invoke(self, ctx: Any) -> Any:
        with heartbeat(doing) if (doing := page_of(ctx).doing) else nullcontext():
            return super().invoke(ctx)


def _load(path: str) -> Any:
    """`path` is a key of PAGES."""
    first, name, summary = path.split()[0], path.split()[-1], PAGES[path].summary
    if below := [one for one in PAGES if one.startswith(f"{path} ")]:
        commands = list(map(_load, below))
        return HelpingGroup(
            name=name, commands=commands, help=summary, no_args_is_help=True, rich_markup_mode=None
        )
    module, function = _PLACES.get(path, f"{first}:{name}").split(":")
    holder = typer.Typer(add_completion=False, rich_markup_mode=None)
    register = holder.command(name, cls=_Command, help=summary, short_help=summary)
    register(getattr(import_module(f"{__name__}.{module}"), function))
    plain_values.pass_through(command := typer.main.get_command(holder))
    return command


class _Commands(HelpingGroup):
    """Imports a command only when it is asked for, so that none pays for the others."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # After a slip, Typer suggests one of those that are loaded.
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:
            if name not in self.commands:
                self.commands[name] = _load(name)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), PAGES[name].summary) for name in names])


app = typer.Typer(
    cls=_Commands,
    help=ROOT.summary,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ddp-harness {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version, and exit."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    with guarded():
        completion.listen()
        app(prog_name="ddp-harness")
