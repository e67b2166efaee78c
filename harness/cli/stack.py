"""`ddp-harness stack`."""

from contextlib import closing, suppress
from typing import Annotated

import typer

from harness.cli import completion
from harness.conda.lock import read_lock, write_lock
from harness.errors import Unsupported
from harness.progress import to_stderr
from harness.runtimes.engine import connect
from harness.runtimes.runc_binary import find_runc
from harness.targets.definition import read_definition, stack_names
from harness.targets.stack import Stack

app = typer.Typer(
    help="List, build and lock stacks, or make an image of one.", no_args_is_help=True
)

Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME", autocompletion=completion.stacks, help="NAME or NAME+PACKAGE=VERSION."
    ),
]


@app.command("list")
def list_stacks() -> None:
    """List the stacks and their versions."""
    for stack in map(_stack, stack_names()):
        print(f"{stack.name} ({'built' if stack.is_built else 'not built'})")
        print(f"  {stack.definition.description}\n  {_versions(stack)}")


@app.command()
def build(name: Name = "reference") -> None:
    """Build a stack and fetch runc now, so that later runs need no network."""
    stack = _stack(name)
    stack.filesystem()
    with suppress(Unsupported):  # the stack still serves Docker
        find_runc(to_stderr)
    print(f"{stack.name} is built: {_versions(stack)}")


@app.command()
def lock(
    name: Annotated[str, typer.Argument(metavar="NAME", autocompletion=completion.stacks)],
) -> None:
    """Solve a stack's definition again, and rewrite its lock."""
    from harness.conda.channel import solve

    definition = read_definition(name.removeprefix("stack:"))
    old = read_lock(definition.lock_file).versions if definition.lock_file.exists() else {}
    solved = solve(definition.specs({}))
    write_lock(solved, definition.lock_file)
    for package in sorted(old.keys() | solved.versions.keys()):
        before, after = old.get(package, "none"), solved.versions.get(package, "none")
        if before != after:
            print(f"{package}: {before} -> {after}")
    print(f"wrote {definition.lock_file}")


@app.command()
def image(
    name: Name, tag: Annotated[str, typer.Option("--tag", metavar="TAG", help="The image's name.")]
) -> None:
    """Import a stack into Docker as an image."""
    stack = _stack(name)
    from harness.runtimes.docker_images import ensure_imported, split_tag, tag_image

    repository, version = split_tag(tag)
    with closing(connect()) as client:
        tag_image(
            client, ensure_imported(client, stack.filesystem(), to_stderr), repository, version
        )
    print(f"{stack.name} is the image {tag}")


def _stack(name: str) -> Stack:
    return Stack(name.removeprefix("stack:"), to_stderr)


def _versions(stack: Stack) -> str:
    versions = stack.lock.versions
    return ", ".join(
        f"{name} {versions[name]}" for name in stack.definition.versions if name in versions
    )
