"""`ddp-harness stack`."""

import os
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import completion
from harness.conda import machines
from harness.conda.lock import read_lock, write_lock
from harness.conda.prefix import ensure_installed, keep, kept, prefix_of
from harness.core.errors import InputError, Unsupported
from harness.host import disk
from harness.host.progress import to_stderr
from harness.runtimes.docker.engine import connect
from harness.runtimes.runc.binary import OVERRIDE, runc_to_carry
from harness.targets.definition import read_definition, stack_names
from harness.targets.stack import Stack

Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME", autocompletion=completion.stacks, help="NAME or NAME+PACKAGE=VERSION."
    ),
]


def list_stacks() -> None:
    for name in stack_names():
        try:
            stack = _stack(name)
        except Unsupported as error:
            print(error.cause)
            continue
        print(f"{stack.name} ({'built' if stack.is_built else 'not built'})")
        print(f"  {stack.definition.description}\n  {_versions(stack)}")
    if names := kept():
        print(f"built ahead, and so kept when the cache is full: {', '.join(names)}")


def build(
    name: Name = "reference",
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="A folder that `stack fetch` filled."),
    ] = None,
) -> None:
    if source and not source.is_dir():
        raise InputError(f"{source} is not a folder", "Give one that `stack fetch` filled.")
    stack = _stack(name, source)
    stack.filesystem()
    keep(prefix_of(stack.lock), stack.name)
    wanted = sys.platform == "linux" and not os.environ.get(OVERRIDE)
    if wanted and (runc := runc_to_carry(machines.of_host(), to_stderr)):
        ensure_installed(runc, "runc", to_stderr, source=source)
        keep(prefix_of(runc), "runc")
    print(f"{stack.name} is built: {_versions(stack)}")


def fetch(
    folder: Annotated[
        Path, typer.Option("--to", metavar="DIR", help="Several stacks can share it.")
    ],
    name: Name = "reference",
) -> None:
    from harness.conda.download import download

    stack = _stack(name)
    with disk.writing(stack.name, folder, "Make room, or choose another folder."):
        stack.fetch(folder)
        if runc := runc_to_carry(machines.chosen(), to_stderr):
            download(runc.packages, folder, to_stderr)
    fetched = f"{stack.name} and runc" if runc else stack.name
    print(f"fetched {fetched}. On the other host, with this release, run:")
    print(f"  {shlex.join(['ddp-harness', 'stack', 'build', name, '--from', str(folder)])}")


def lock(
    name: Annotated[
        str, typer.Argument(metavar="NAME", autocompletion=completion.stacks, help="A stack.")
    ],
) -> None:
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


def image(
    name: Name, tag: Annotated[str, typer.Option("--tag", metavar="TAG", help="The image's name.")]
) -> None:
    stack = _stack(name)
    from harness.runtimes.docker.images import ensure_imported, split_tag, tag_image

    repository, version = split_tag(tag)
    with closing(connect()) as client:
        tag_image(
            client, ensure_imported(client, stack.filesystem(), to_stderr), repository, version
        )
    print(f"{stack.name} is the image {tag}")


def _stack(name: str, source: Path | None = None) -> Stack:
    return Stack(name.removeprefix("stack:"), to_stderr, source=source)


def _versions(stack: Stack) -> str:
    versions = stack.lock.versions
    return ", ".join(
        f"{name} {versions[name]}" for name in stack.definition.versions if name in versions
    )
