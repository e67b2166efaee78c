"""`ddp-harness completion`, and what a shell is offered for an id or a target."""

import glob
import os
from pathlib import Path
from typing import Annotated

import typer
from typer.completion import completion_init, get_completion_script  # type: ignore[attr-defined]

from harness.core.errors import unknown

_SHELLS = ("bash", "zsh", "fish")
_VARIABLE = "_DDP_HARNESS_COMPLETE"
# Typer's own script cannot complete stack:NAME, since bash splits words at a colon. This one
# sends the whole line, as fish does, and cuts from each answer what bash will not replace.
_BASH = rf"""_ddp_harness() {{
    local line=${{COMP_LINE:0:COMP_POINT}}
    local word=${{line##*[[:space:]]}}
    word=${{word#--*=}}
    mapfile -t COMPREPLY < <({_VARIABLE}=complete_fish _TYPER_COMPLETE_FISH_ACTION=get-args \
        _TYPER_COMPLETE_ARGS=$line "${{1/#\~/$HOME}}" | cut -f1 | grep .)
    COMPREPLY=("${{COMPREPLY[@]#"${{word%"$2"}}"}}")
}}
complete -o default -F _ddp_harness ddp-harness"""


def completion(
    shell: Annotated[
        str, typer.Argument(metavar="|".join(_SHELLS), autocompletion=lambda: list(_SHELLS))
    ],
) -> None:
    if shell not in _SHELLS:
        raise unknown("shell", shell, _SHELLS)
    if shell == "bash":
        print(_BASH)
    else:
        print(get_completion_script(prog_name="ddp-harness", complete_var=_VARIABLE, shell=shell))


def listen() -> None:
    """Has Typer answer those scripts, without the options by which it would install its own."""
    if _VARIABLE in os.environ:
        completion_init()


def ids(ctx: typer.Context) -> list[str]:
    from harness.scenario.catalogue import ids_as_written

    return ids_as_written([Path(folder) for folder in ctx.params.get("folders") or ()])


def stacks() -> list[str]:
    from harness.targets.definition import stack_names

    return stack_names()


def targets() -> list[str]:
    return [f"stack:{name}" for name in stacks()]


def targets_or_files(incomplete: str) -> list[str]:
    """A shell offers files only when it is offered nothing else."""
    return [] if glob.glob(f"{glob.escape(incomplete)}*") else targets()
