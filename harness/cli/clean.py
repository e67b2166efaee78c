"""`ddp-harness clean`."""

import os
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from harness import locks, paths
from harness.conda.prefix import abandoned_builds, downloads_folder, prefixes_folder
from harness.errors import HostError, Unsupported
from harness.model.sizes import format_size
from harness.runtimes import owner, warden
from harness.runtimes.engine import connect


def clean(
    records: Annotated[
        bool, typer.Option("--records", help="Also remove this folder's .ddp-harness/.")
    ] = False,
    stacks: Annotated[
        bool, typer.Option("--stacks", help="Also remove built stacks, their images, and runc.")
    ] = False,
) -> None:
    """Remove containers and half-built stacks that a killed run left. Live runs are not touched."""
    owners = owner.all_owners()
    if (records or stacks) and (any(owners.values()) or locks.cache_is_busy()):
        raise HostError("another ddp-harness is running, and may be using them", "Let it finish.")
    containers = sum(_sweep(folder) for folder, alive in owners.items() if not alive)
    with suppress(Unsupported), closing(connect()) as client:
        from harness.runtimes import docker, docker_images

        containers += docker.remove_expired(client)
        for tag in docker_images.remove_imported(client) if stacks else ():
            print(f"removed the image {tag}")
    print(f"removed {containers} abandoned container(s)")
    folders = [Path(paths.RECORDS_FOLDER)] if records else []
    folders += [prefixes_folder(), downloads_folder()] if stacks else []
    counted: set[int] = set()
    for folder in filter(Path.exists, chain(abandoned_builds(), folders)):
        size = _size(folder, counted)
        paths.remove_tree(folder)
        print(f"removed {folder} ({format_size(size)})")


def _sweep(folder: Path) -> int:
    try:
        return warden.sweep(folder)
    except HostError as error:
        print(f"left the containers of run {folder.name} for later: {error.cause}")
        return 0


def _size(folder: Path, counted: set[int]) -> int:
    """Stacks share files with the downloads by hard links, so each file counts once."""
    stats = (Path(parent, name).lstat() for parent, _, names in os.walk(folder) for name in names)
    sizes = {stat.st_ino: stat.st_size for stat in stats if stat.st_ino not in counted}
    counted.update(sizes)
    return sum(sizes.values())
