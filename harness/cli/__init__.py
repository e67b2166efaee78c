"""The `ddp-harness` command."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from harness import __version__
from harness.cli import completion
from harness.reports.exits import guarded

# Each command's module in this package, and its function or Typer there. In the order of --help.
COMMANDS = {
    "list": "listing:list_scenarios",
    "show": "show:show",
    "triage": "triage:triage",
    "diagnose": "diagnose:diagnose",
    "run": "run:run",
    "gate": "gate:gate",
    "compare": "compare:compare",
    "merge": "merge:merge",
    "report": "report:report",
    "profile": "profile:profile",
    "bisect": "bisect:bisect",
    "size": "size:size",
    "export": "export:export",
    "pack": "pack:pack",
    "doctor": "doctor:doctor",
    "stack": "stack:app",
    "clean": "clean:clean",
    "completion": "completion:completion",
}


class _Commands(TyperGroup):
    """Imports a command only when it is asked for, so that none pays for the others."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # After a slip, Typer suggests one of those that are loaded.
        for name in ({cmd_name} & COMMANDS.keys() or COMMANDS.keys()) - self.commands.keys():
            module, attribute = COMMANDS[name].split(":")
            command = getattr(import_module(f"{__name__}.{module}"), attribute)
            holder = typer.Typer(rich_markup_mode=None)
            if isinstance(command, typer.Typer):
                holder.add_typer(command, name=name)
            else:
                holder.command(name)(command)
            self.commands.update(typer.main.get_group(holder).commands)
        return self.commands.get(cmd_name)


app = typer.Typer(
    cls=_Commands,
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
    """Reproduce PyTorch DDP and MPI failures in real containers, and prove their fixes."""


def main() -> None:
    with guarded():
        completion.listen()
        app(prog_name="ddp-harness")
