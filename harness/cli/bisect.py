"""`ddp-harness bisect`."""

from pathlib import Path
from typing import Annotated

import typer

from harness import targets
from harness.cli import completion
from harness.cli.options import (
    JsonFile,
    Runtime,
    ScenarioFolders,
    ScenarioId,
    answer,
    check_json_file,
)
from harness.host import paths
from harness.host.progress import to_stderr
from harness.runner.store import Store
from harness.scenario import catalogue


def bisect(
    scenario: ScenarioId,
    package: Annotated[str, typer.Option(metavar="NAME", help="As conda-forge names it.")],
    start: Annotated[str, typer.Option("--from", metavar="V", help="The older release.")],
    end: Annotated[str, typer.Option("--to", metavar="V", help="The newer release.")],
    target: Annotated[
        str,
        typer.Option(
            metavar="T",
            autocompletion=completion.targets,
            help="The stack in which the package is swapped.",
        ),
    ] = targets.DEFAULT,
    runtime: Runtime = "auto",
    json_file: JsonFile = None,
    folders: ScenarioFolders = None,
) -> None:
    from harness.reports.bisection import describe
    from harness.upgrades.bisector import Bisector

    check_json_file(json_file, *catalogue.places_of(folders))
    (entry,) = catalogue.named([scenario], folders or ())
    store = Store(paths.new_invocation_folder(Path.cwd()))
    found = Bisector(entry, package, target, runtime, store, to_stderr).bisect(start, end)
    records = f"\nrecords: {store.folder.relative_to(Path.cwd())}" if store.folder.exists() else ""
    options = [word for folder in folders or () for word in ("--scenarios", str(folder))]
    options += ["--runtime", runtime] * (runtime != "auto")
    answer(json_file, found, describe(found, options) + records, always=True)
    raise typer.Exit(0 if found.first_new else 3)
