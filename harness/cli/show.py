"""`ddp-harness show`."""

from typing import Annotated

import typer

from harness.cli.options import ScenarioFolders, ScenarioId
from harness.profiles.titles import TITLES
from harness.scenario import catalogue


def show(
    scenario: ScenarioId,
    platform: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="PLATFORM",
            autocompletion=lambda: list(TITLES),
            help=f"One of {', '.join(TITLES)}.",
        ),
    ] = None,
    folders: ScenarioFolders = None,
) -> None:
    from harness.profiles.examples import platform_named
    from harness.reports.explanation import explain

    (entry,) = catalogue.named([scenario], folders or ())
    print(explain(entry, None if platform is None else platform_named(platform)))
