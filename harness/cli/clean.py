"""`ddp-harness clean`."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from harness.conda import eviction, layout
from harness.core.errors import HostError, Unsupported
from harness.core.sizes import format_size
from harness.host import disk, locks, paths
from harness.host.disk import Freed
from harness.runner import known_facts, retention
from harness.runtimes import owner, reaper
from harness.runtimes.docker.engine import connect


def clean(
    records: Annotated[
        bool, typer.Option("--records", help="Also remove the records in .ddp-harness/.")
    ] = False,
    stacks: Annotated[
        bool, typer.Option("--stacks", help="Also remove stacks, pulled images, and runc.")
    ] = False,
) -> None:
    owners = owner.all_owners()
    for run in owners:
        if lease := owner.lease_elsewhere(run):
            until = time.strftime("%Y-%m-%d %H:%M", time.localtime(lease.until))
            print(f"left run {run.name} of the host {lease.host}: clean there, or after {until}")
    if stacks and (any(owners.values()) or locks.is_held(layout.build_lock())):
        raise HostError("another ddp-harness is running, and may be using them", "Let it finish.")
    containers = sum(_sweep(folder) for folder, alive in owners.items() if not alive)
    with suppress(Unsupported), closing(connect()) as client:
        from harness.runtimes.docker import removal

        containers += removal.remove_expired(client)
    print(f"removed {containers} abandoned container(s)")
    folder = Path(paths.RECORDS_FOLDER)
    records = records and folder.is_dir()
    total = 0
    for freed in chain(
        _clean_images() if stacks else (),
        _clean_cache(everything=stacks),
        _clean_facts() if stacks else (),
        retention.remove_ended(folder) if records else (),
    ):
        print(freed)
        total += freed.size
    print(f"freed {format_size(total)} in all")
    left = [
        *([*layout.prefixes(), *layout.images()] if stacks else ()),
        *(retention.invocations(folder) if records else ()),
    ]
    if left:
        cause = f"another ddp-harness is running, and using {', '.join(map(str, left))}"
        raise HostError(cause, "Let it finish.")


def _clean_images() -> Iterator[Freed]:
    with suppress(Unsupported), closing(connect()) as client:
        from harness.runtimes.docker import imported

        yield from imported.remove_all(client)
        for tag in imported.tags(client):
            print(f"left the image {tag}: it is in use, or was imported from another cache")


def _clean_facts() -> Iterator[Freed]:
    if known_facts.folder().exists():
        yield disk.remove("what was found out about images and stacks", known_facts.folder())


def _clean_cache(*, everything: bool) -> Iterator[Freed]:
    with locks.if_free(layout.build_lock()) as free:
        if free:
            yield from eviction.remove_half_built()
            yield from eviction.remove_archives()
            yield from eviction.remove_all() if everything else ()


def _sweep(folder: Path) -> int:
    try:
        return reaper.sweep(folder)
    except HostError as error:
        print(f"left the containers of run {folder.name} for later: {error.cause}")
        return 0
