"""`ddp-harness list`."""

from harness import catalogue
from harness.cli.options import (
    STANDARD_OUTPUT,
    JsonFile,
    ScenarioFolders,
    check_json_file,
    write_json,
)
from harness.model.cases import gpus_of


def list_scenarios(json_file: JsonFile = None, folders: ScenarioFolders = None) -> None:
    """List the scenarios."""
    check_json_file(json_file)
    scenarios = [entry.scenario for entry in catalogue.discover(folders or ())]
    if json_file:
        rows = [
            {
                "id": scenario.id,
                "title": scenario.title,
                "fidelity": scenario.fidelity,
                "stand_in": scenario.stand_in,
                "trigger": scenario.trigger,
                "gpus": gpus_of(scenario),
                "fixes": list(scenario.fixes),
                "myths": list(scenario.myths),
            }
            for scenario in scenarios
        ]
        write_json(json_file, rows)
    if json_file != STANDARD_OUTPUT:
        width = max(len(scenario.id) for scenario in scenarios)
        print(f"{'ID':<{width}}  FIDELITY  TRIGGER    TITLE")
        for scenario in scenarios:
            columns = f"{scenario.id:<{width}}  {scenario.fidelity:<8}  {scenario.trigger:<9}"
            print(f"{columns}  {scenario.title}")
