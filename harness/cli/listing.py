"""`ddp-harness list`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer

from harness.cli.options import JsonFile, ScenarioFolders, answer, check_json_file
from harness.core import checks
from harness.reports.facets import FACETS, facets_of
from harness.reports.printable import printable_line
from harness.reproduce import gpu_runs
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of

_HEADINGS = ("ID", *map(str.upper, FACETS), "FIDELITY", "TRIGGER", "GPUS", "TITLE")


def _option(facet: str) -> Any:
    return typer.Option(
        f"--{facet}",
        metavar="NAME",
        autocompletion=lambda: list(FACETS[facet]),
        help=f"Only those of this {facet}: {', '.join(FACETS[facet])}. Repeatable.",
    )


def list_scenarios(
    symptoms: Annotated[list[str] | None, _option("symptom")] = None,
    layers: Annotated[list[str] | None, _option("layer")] = None,
    launchers: Annotated[list[str] | None, _option("launcher")] = None,
    json_file: JsonFile = None,
    folders: ScenarioFolders = None,
) -> None:
    given = {"symptom": symptoms, "layer": layers, "launcher": launchers}
    wanted = {
        facet: [checks.choice(value, facet, FACETS[facet]) for value in values]
        for facet, values in given.items()
        if values
    }
    check_json_file(json_file, *catalogue.places_of(folders))
    entries = [
        entry
        for entry in catalogue.discover(folders or ())
        if all(facets_of(entry.scenario)[facet] in values for facet, values in wanted.items())
    ]
    choice = " and ".join(f"the {facet} {' or '.join(values)}" for facet, values in wanted.items())
    text = _table(entries) if entries else f"no scenario has {choice}"
    if entries and sys.stdout.isatty():  # a script is given the table alone
        text += "\n\n`ddp-harness list --help` explains the columns, and `show ID` a scenario."
    answer(json_file, [_row(entry) for entry in entries] if json_file else None, text)


def _table(entries: Sequence[catalogue.LoadedScenario]) -> str:
    rows = [_HEADINGS, *map(_cells, entries)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cells(entry: catalogue.LoadedScenario) -> tuple[str, ...]:
    scenario, mark = entry.scenario, gpu_runs.mark(entry)
    title = f"{scenario.title} [{mark}]" if mark else scenario.title
    facets, gpus = facets_of(scenario).values(), str(gpus_of(scenario))
    return (scenario.id, *facets, scenario.fidelity, scenario.trigger, gpus, printable_line(title))


def _row(entry: catalogue.LoadedScenario) -> dict[str, Any]:
    from harness.reports.remedies import fixes_of, myths_of
    from harness.reports.wording import error_lines

    scenario, gpu_run = entry.scenario, gpu_runs.last_run(entry)
    return {
        "id": scenario.id,
        "title": scenario.title,
        **facets_of(scenario),
        "fidelity": scenario.fidelity,
        "stand_in": scenario.stand_in,
        "trigger": scenario.trigger,
        "gpus": gpus_of(scenario),
        "gpu_run": asdict(gpu_run) if gpu_run else None,
        "note": gpu_runs.mark(entry),
        "error_lines": error_lines(scenario.symptom),
        "mechanism": scenario.mechanism,
        "confirm": scenario.confirm,
        "caveat": scenario.caveat,
        "sources": [asdict(source) for source in scenario.sources],
        "fixes": list(scenario.fixes),
        "myths": list(scenario.myths),
        "fix_details": [asdict(one) for one in fixes_of(entry)],
        "myth_details": [asdict(one) for one in myths_of(entry)],
    }
