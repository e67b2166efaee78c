"""`ddp-harness export`."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import completion
from harness.cli.options import ScenarioFolders, ScenarioId
from harness.core.errors import InputError
from harness.host import disk, output, paths
from harness.host.progress import to_stderr
from harness.runner.store import Store
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of
from harness.scenario.devices import CUDA_REFERENCE, REFERENCE


def export(
    scenario: ScenarioId,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    target: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            autocompletion=completion.targets,
            help=f"An image or a stack. Default: {REFERENCE}, or {CUDA_REFERENCE} for GPUs.",
        ),
    ] = None,
    folders: ScenarioFolders = None,
) -> None:
    from harness.export.image import image_for
    from harness.export.reproducer import SCRIPT, reproducer, targets_of_nodes

    (entry,) = catalogue.named([scenario], folders or ())
    _check_folder(folder)
    default = CUDA_REFERENCE if gpus_of(entry.scenario) else REFERENCE
    store = Store(paths.new_invocation_folder(Path.cwd()))
    image = image_for(target or default, entry, store, to_stderr)
    others = {name: image_for(name, entry, store, to_stderr) for name in targets_of_nodes(entry)}
    _write(folder, reproducer(entry, image, others))
    print(f"wrote {folder}, for the image {image.reference}")
    for one in (image, *others.values()):
        if one.stack:
            print(f"make {'that' if one is image else 'also this'} image: {one.making}")
    print(f"run it: sh {shlex.quote(str(folder / SCRIPT))}")


def _check_folder(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        cause = f"{nearest} is not a folder that can be written to"
        raise InputError(cause, "Name a new or empty folder.")
    if folder.resolve().is_dir() and any(folder.resolve().iterdir()):
        raise InputError(f"{folder} is not empty", "Name a new or empty folder.")


def _write(folder: Path, files: Mapping[str, str]) -> None:
    """Readable by all, whatever the umask: the container's user need not be this one."""
    with disk.writing("the reproducer", folder, "Make room, or name another folder."):
        output.write_folder(folder, {name: text.encode() for name, text in files.items()})
    for name in files:
        path = folder / name
        path.chmod(0o755 if path.suffix == ".sh" else 0o644)
        for parent in Path(name).parents:
            (folder / parent).chmod((folder / parent).stat().st_mode | 0o055)
